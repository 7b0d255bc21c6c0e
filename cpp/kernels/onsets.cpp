#include "kernels/onsets.h"

#include "simd/hermitian.h"
#include "simd/quiet.h"

namespace unbabble {
namespace {

constexpr float kDecay = 0.5F;         // of the peak, per frame
constexpr float kAboveFloor = 5.F;     // steady noise seldom rises this far over its floor
constexpr float kSlight = 0.05F;       // strength
constexpr float kEmptyPower = 1e-6F;   // per channel, for audio of unit rms
constexpr Index kRowsPerTask = 8;

// Leaves P in `power`.
void smoothed_power(ConstTiles x, Index tile, Tiles power) {
  const Index parts = x.shape[2];
  for (Index first = 0; first < kTile; first += kWidth) {
    const Lanes lanes{tile, first};
    for (Index t = 0; t < x.shape[1]; ++t) {
      Vec sum(kEmptyPower * static_cast<float>(parts) / 2);
      for (Index i = 0; i < parts / 2; ++i) sum += lanes.load_complex(x, t, i).norm();
      lanes.store(power, t, 0, sum);
    }
  }
  for (Index t = 0; t < x.shape[1]; ++t) {
    float* row = power.at(tile, t);
    std::array<float, kTile + 2> wide;
    std::copy_n(row, kTile, &wide[1]);
    wide.front() = row[1];
    wide.back() = row[kTile - 2];
    for (Index i = 0; i < kTile; ++i) row[i] = 0.25F * (wide[i] + wide[i + 2]) + 0.5F * wide[i + 1];
  }
}

template <class Channels>
void similarity_rows(Channels m, ConstTiles z, ConstTiles weights, Index first_row,
                     View<float, 2> out) {
  const Index last_row = std::min(first_row + kRowsPerTask, z.shape[1]);
  Buffer sums = zeros(kRowsPerTask * last_row);
  for (Index bin = 0; bin < z.shape[0] * kTile; bin += kWidth) {
    const Lanes lanes{bin / kTile, bin % kTile};
    for (Index i = first_row; i < last_row; ++i) {
      Column<Channels> row;
      load_column(m, lanes, z, i, row.data());
      const Vec weight = lanes.load(weights, i, 0);
      for (Index j = 0; j <= i; ++j) {
        Column<Channels> column;
        load_column(m, lanes, z, j, column.data());
        const Vec excess = inner(m, row.data(), column.data()).norm() - 1.F / static_cast<float>(m);
        Vec& sum = sums[(i - first_row) * last_row + j];
        sum = xsimd::fma(excess, weight * lanes.load(weights, j, 0), sum);
      }
    }
  }
  for (Index i = first_row; i < last_row; ++i) {
    for (Index j = 0; j <= i; ++j) {
      *out.at(i, j) = *out.at(j, i) = xsimd::reduce_add(sums[(i - first_row) * last_row + j]);
    }
  }
}

void evidence_lanes(const OnsetPoints& points, Lanes lanes, ConstTiles posteriors, Tiles out) {
  constexpr Index kFrames = 8;
  const Index m = points.x.shape[2] / 2;
  const Index frames = posteriors.shape[1];
  const Index classes = posteriors.shape[2];
  const Index size = padded(2 * m + 2);
  Buffer features = zeros(kFrames * size);
  Buffer weights = zeros(kFrames * classes);
  Buffer sums = zeros(classes * size);
  Buffer sureness = zeros(classes);
  Buffer loss = zeros(classes);
  for (Index first = 0; first < frames; first += kFrames) {
    const Index count = std::min(kFrames, frames - first);
    for (Index c = 0; c < count; ++c) {
      const Index t = first + c;
      const Complex reference = lanes.load_complex(points.x, t, 0).conj();
      Vec* row = &features[c * size];
      for (Index i = 0; i < m; ++i) {
        Complex cross = complex_zero();
        cross.add_product(lanes.load_complex(points.x, t, i), reference);
        cross = cross * (1.F / xsimd::sqrt(cross.norm() + kTiny));
        row[2 * i] = cross.re;
        row[2 * i + 1] = cross.im;
      }
      const Vec strength = row[2 * m] = lanes.load(points.strength, t, 0);
      row[2 * m + 1] = lanes.load(points.loudness, t, 0);
      for (Index k = 0; k < classes; ++k) {
        const Vec posterior = lanes.load(posteriors, t, k);
        weights[c * classes + k] = posterior * strength;
        sureness[k] += posterior * posterior * strength;
        loss[k] -= xsimd::log(xsimd::max(1.F - posterior, Vec(1e-4F))) * strength;
      }
    }
    multiply<true>({weights.data(), 1, classes}, {features.data(), size, 1}, classes, count, size,
                   sums.data());
  }
  for (Index k = 0; k < classes; ++k) {
    for (Index i = 0; i < 2 * m + 2; ++i) lanes.store(out, k, i, sums[k * size + i]);
    lanes.store(out, k, 2 * m + 2, sureness[k]);
    lanes.store(out, k, 2 * m + 3, loss[k]);
  }
}

}  // namespace

template <>
void find_onsets<kIsa>(ConstTiles x, Tiles z, Tiles strength, Tiles loudness, Team& team) {
  const Index frames = x.shape[1];
  for_lanes(team, x.shape[0], [&](Lanes lanes) {
    if (lanes.first == 0) smoothed_power(x, lanes.tile, loudness);
    Buffer powers = zeros(frames);
    for (Index t = 0; t < frames; ++t) powers[t] = lanes.load(loudness, t, 0);
    const Vec floor = quiet_level(powers, 1.01F * kEmptyPower * static_cast<float>(x.shape[2]) / 2);
    Vec peak(0.F);
    for (Index t = 0; t < frames; ++t) {
      const Vec power = powers[t];
      const Vec rise = 1.F - (peak + kAboveFloor * floor) / power;
      const auto begins = rise > kSlight;
      lanes.store(strength, t, 0, xsimd::select(begins, rise, Vec(0.F)));
      lanes.store(loudness, t, 0, xsimd::log(power / floor));
      for (Index i = 0; i < z.shape[2]; ++i) {
        lanes.store(z, t, i, xsimd::select(begins, lanes.load(z, t, i), Vec(0.F)));
      }
      peak = xsimd::max(peak * kDecay, power);
    }
  });
}

template <>
void frame_similarity<kIsa>(ConstTiles z, ConstTiles weights, View<float, 2> out, Team& team) {
  const Index tasks = (z.shape[1] + kRowsPerTask - 1) / kRowsPerTask;
  with_channels(z.shape[2] / 2, [&](auto m) {
    team.run(tasks, [&](Index task) { similarity_rows(m, z, weights, task * kRowsPerTask, out); });
  });
}

template <>
void class_evidence<kIsa>(const OnsetPoints& points, ConstTiles posteriors, Tiles out, Team& team) {
  for_lanes(team, out.shape[0],
            [&](Lanes lanes) { evidence_lanes(points, lanes, posteriors, out); });
}

}  // namespace unbabble
