#include "onsets/onsets.h"

#include <numbers>

#include "dsp/noise_floor.h"
#include "simd/hermitian.h"

namespace unbabble {
namespace {

constexpr float kDecay = 0.5F;        // of the peak, per frame
constexpr float kAboveFloor = 5.F;    // steady noise seldom rises this far over its floor
constexpr float kSlight = 0.05F;      // strength
constexpr float kEmptyPower = 1e-6F;  // per channel, for audio of unit rms
constexpr Index kBlock = 24;          // rows and columns of a block of similarities
constexpr Index kDepth = 64;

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

// Rows whose dot products are the similarities: w (z z^H - I / M), with the root of 2 on each
// entry off the diagonal. They are (frame, bin vector, M * M), and end in zeros.
void similarity_features(Lanes lanes, ConstTiles z, ConstTiles weights, Index stride, Vec* rows) {
  const Index m = z.shape[2] / 2;
  rows += (lanes.tile * kTile + lanes.first) / kWidth * m * m;
  for (Index t = 0; t < z.shape[1]; ++t) {
    Column<Index> column;
    Vec* h = rows + t * stride;
    load_column(m, lanes, z, t, column.data());
    outer(m, column.data(), h);
    add_to_diagonal(m, h, -trace(m, h) / static_cast<float>(m));
    scale(m, h, lanes.load(weights, t, 0) * std::numbers::sqrt2_v<float>);
    for (Index i = 0; i < m; ++i) h[i * m + i] *= 1 / std::numbers::sqrt2_v<float>;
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
    const Vec floor = noise_floor(powers, 1.01F * kEmptyPower * static_cast<float>(x.shape[2]) / 2);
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
  const Index frames = z.shape[1];
  const Index length = z.shape[0] * (kTile / kWidth) * z.shape[2] * z.shape[2] / 4;
  const Index stride = length | 1;  // odd, so that rows do not compete for cache sets
  const Index blocks = ceil_div(frames, kBlock);
  Buffer rows = zeros(blocks * kBlock * stride);
  for_lanes(team, z.shape[0],
            [&](Lanes lanes) { similarity_features(lanes, z, weights, stride, rows.data()); });
  team.run(blocks * blocks, [&](Index task) {
    const Index top = task % blocks * kBlock;
    const Index left = task / blocks * kBlock;
    if (left > top) return;
    Buffer sums = zeros(kBlock * kBlock);
    for (Index first = 0; first < length; first += kDepth) {
      multiply<true>({&rows[top * stride + first], stride, 1},
                     {&rows[left * stride + first], 1, stride}, kBlock,
                     std::min(kDepth, length - first), kBlock, sums.data());
    }
    for (Index i = top; i < std::min(top + kBlock, frames); ++i) {
      for (Index j = left; j < std::min(left + kBlock, i + 1); ++j) {
        *out.at(i, j) = *out.at(j, i) = xsimd::reduce_add(sums[(i - top) * kBlock + j - left]);
      }
    }
  });
}

template <>
void class_evidence<kIsa>(const OnsetPoints& points, ConstTiles posteriors, Tiles out, Team& team) {
  for_lanes(team, out.shape[0],
            [&](Lanes lanes) { evidence_lanes(points, lanes, posteriors, out); });
}

}  // namespace unbabble
