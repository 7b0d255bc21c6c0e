#include <bit>

#include "dsp/noise_floor.h"
#include "local_gaussian/local_gaussian.h"
#include "local_gaussian/power_model.h"
#include "local_gaussian/total_covariance.h"

namespace unbabble {
namespace {

constexpr float kLoading = 1e-4F;  // on R: it bounds the condition of S to what float32 can invert
constexpr float kSilence = 1e-7F;
constexpr float kLeastShare = 1e-3F;
constexpr float kMostRatio = 8;
constexpr float kStep = 0.9F;  // of R. EM's is about a half, and at 1 R could become singular.

Index count_false(Vec::batch_bool_type mask) { return kWidth - std::popcount(mask.mask()); }

// r <- (I + r g) r (I + g r), unless that is out of range. Returns in how many lanes it is. Each
// column of r's factor is moved, so that rounding cannot make the result indefinite.
Index sandwich(Index m, const Vec* g, Vec* r) {
  Packed<Index> factors;
  std::copy_n(r, m * m, factors.begin());
  factorise(m, factors.data());
  Packed<Index> sum;
  std::fill_n(sum.begin(), m * m, 0.F);
  for (Index j = 0; j < m; ++j) {
    Column<Index> column;
    for (Index i = 0; i < m; ++i) {
      column[i] = i > j ? below(m, factors.data(), i, j) : Complex{Vec(i == j ? 1.F : 0.F), 0.F};
    }
    Column<Index> half;
    Column<Index> moved;
    apply(m, g, column.data(), half.data());
    apply(m, r, half.data(), moved.data());
    for (Index i = 0; i < m; ++i) {
      moved[i] = {column[i].re + moved[i].re, column[i].im + moved[i].im};
    }
    Packed<Index> term;
    outer(m, moved.data(), term.data());
    const Vec pivot = 1.F / factors[j * m + j];
    for (Index d = 0; d < m * m; ++d) sum[d] = xsimd::fma(term[d], pivot, sum[d]);
  }
  const Vec level = trace(m, sum.data());
  add_to_diagonal(m, sum.data(), level * (kLoading / static_cast<float>(m)));
  const auto sound = level > 1e-6F && level < 1e6F;
  for (Index d = 0; d < m * m; ++d) r[d] = xsimd::select(sound, sum[d], r[d]);
  return count_false(sound);
}

// One iteration for a vector of bins, which leaves the sources' amplitudes in place of their
// powers. With y = S^-1 x, the likelihood's gradient with respect to S is G = y y^H - S^-1, and
//   a = sqrt(v) y^H R y / trace(S^-1 R)
//   R <- B R B^H, for B = I + kStep E / sqrt(1 + max(trace E, 0) / 2)
//   E = R (sum over frames of w v G) / (sum of w)
// The ratio is not under the root, since the power model makes only one factor of v from a. R goes
// in the direction of EM, with each frame weighted by w = v trace(S^-1 R): the part of the class
// that can be told from the others there. The root in B keeps a large step near EM's.
template <class Channels>
DroppedUpdates iterate(Channels m, Lanes lanes, const LocalGaussianProblem& problem) {
  constexpr Index kFrames = kChunk<Channels>;
  // Copies, as a vector's store could change anything that a reference leads to.
  const ConstTiles observations = problem.observations;
  const Tiles power = problem.power;
  const Index frames = power.shape[1];
  const Index classes = power.shape[2];
  const Index noise = classes - 1;
  TotalCovariance<Channels> model(m, lanes, problem.covariance);
  const Index size = model.size();
  Buffer forms(model.spatial(0), model.spatial(0) + classes * size);
  for (Index k = 0; k < classes; ++k) double_off_diagonal(m, &forms[k * size]);
  Buffer gradients = zeros(classes * size);
  Buffer features = zeros(2 * kFrames * size);  // S^-1 of each frame, then G of each
  Vec* const inverse = features.data();
  Vec* const gradient = inverse + kFrames * size;
  Vec* const powers = &model.power(0, 0);
  std::array<Vec, kMaxClasses * 2 * kFrames> traces;
  std::array<Vec, kMaxClasses> mass;
  mass.fill(kTiny);
  DroppedUpdates dropped;

  for (Index first = 0; first < frames; first += kFrames) {
    model.factorise_chunk(power, first, inverse);
    std::array<Vec, kFrames> sounding;  // digital silence says nothing about the room
    // Short loops let the processor overlap the frames' chains of dependent steps.
    std::array<Column<Channels>, kFrames> solved;
    UNBABBLE_ROLLED
    for (Index c = 0; c < kFrames; ++c) {
      Column<Channels> y;
      load_column(m, lanes, observations, first + c, y.data());
      sounding[c] = xsimd::select(y[0].norm() > 0.F, Vec(1.F), Vec(0.F));
      solve(m, inverse + c * size, y.data());
      for (Index i = 0; i < m; ++i) solved[c][i] = y[i];
    }
    UNBABBLE_ROLLED
    for (Index c = 0; c < kFrames; ++c) invert_factors(m, inverse + c * size);
    UNBABBLE_ROLLED
    for (Index c = 0, at = 0; c < kFrames; ++c, at += size) {
      Packed<Channels> observed;
      outer(m, solved[c].data(), observed.data());
      for (Index d = 0; d < m * m; ++d) gradient[at + d] = observed[d] - inverse[at + d];
    }
    multiply<false>({forms.data(), size, 1}, {inverse, 1, size}, classes, m * m, 2 * kFrames,
                    traces.data());
    const Index count = std::min(kFrames, frames - first);
    for (Index k = 0; k < classes; ++k) {
      Vec total = mass[k];
      float* const amplitude = power.at(lanes.tile, first, k, lanes.first);
      UNBABBLE_ROLLED
      for (Index c = 0; c < count; ++c) {
        const Vec v = powers[c * classes + k];
        const Vec expected = xsimd::max(traces[2 * k * kFrames + c], Vec(1e-12F));
        if (k != noise) {
          Vec change = traces[(2 * k + 1) * kFrames + c] / expected;
          // Where S is too near singular for float32, v stays: one NaN would reach every bin via H.
          if (const auto sound = xsimd::abs(change) < 1e20F; !xsimd::all(sound)) [[unlikely]] {
            dropped.powers += count_false(sound);
            change = xsimd::select(sound, change, Vec(0.F));
          }
          xsimd::min(xsimd::sqrt(v) * xsimd::clip(1.F + change, Vec(1e-3F), Vec(kMostRatio)),
                     Vec(1e4F))
              .store_unaligned(amplitude + c * classes * kTile);
        }
        const Vec weight = v * expected * sounding[c];
        total += weight;
        powers[c * classes + k] = v * weight;
      }
      mass[k] = total;
    }
    if (problem.learn_covariance) {
      multiply<true>({powers, 1, classes}, {gradient, size, 1}, classes, kFrames, size,
                     gradients.data());
    }
  }
  if (!problem.learn_covariance) return dropped;

  // R keeps its trace, which makes v comparable between bins. Noise has no other way to change
  // its level than to take R's.
  for (Index k = 0; k < classes; ++k) {
    Vec* r = model.spatial(k);
    Vec growth(0.F);
    for (Index d = 0; d < m * m; ++d) growth += forms[k * size + d] * gradients[k * size + d];
    growth = xsimd::max(growth / mass[k], Vec(0.F));
    scale(m, &gradients[k * size], kStep / (mass[k] * xsimd::sqrt(1.F + growth / 2.F)));
    dropped.covariances += sandwich(m, &gradients[k * size], r);
    const Vec level = trace(m, r) / static_cast<float>(m);
    scale(m, r, 1.F / level);
    lanes.store_row(problem.covariance, k, r);
    if (k != noise) continue;
    const Vec steady = xsimd::max(lanes.load(power, 0, k) * level, Vec(1e-12F));
    for (Index t = 0; t < frames; ++t) lanes.store(power, t, k, steady);
  }
  return dropped;
}

// R comes from the directions of the points that a class clearly owns.
void start(Index m, Lanes lanes, ConstTiles x, ConstTiles masks, float noise_level, Tiles power,
           Tiles covariance) {
  const Index classes = masks.shape[2];
  Buffer energies = zeros(x.shape[1]);
  Buffer sums = weighted_sums(m, lanes, x, classes, [&](Index t, Vec energy, Vec* weights) {
    const Vec reciprocal = 1.F / (energy + kSilence);
    energies[t] = energy;
    for (Index k = 0; k < classes; ++k) {
      const Vec share = lanes.load(masks, t, k) + kLeastShare;
      weights[k] = share * share * share * reciprocal;
      lanes.store(power, t, k, share * energy * (1.F / static_cast<float>(m)));
    }
  });
  const Vec noise = noise_floor(energies, kSilence) * (noise_level / static_cast<float>(m));
  for (Index t = 0; t < x.shape[1]; ++t) lanes.store(power, t, classes - 1, noise);
  for (Index k = 0; k < classes; ++k) {
    Vec* r = &sums[k * padded(m * m)];
    normalise(m, r, 10 * kLoading);
    normalise(m, r, 0.F);
    lanes.store_row(covariance, k, r);
  }
}

}  // namespace

template <>
void start_fullrank<kIsa>(ConstTiles x, ConstTiles masks, float noise_level, Tiles power,
                          Tiles covariance, Team& team) {
  for_lanes(team, x.shape[0], [&](Lanes lanes) {
    start(x.shape[2] / 2, lanes, x, masks, noise_level, power, covariance);
  });
}

template <>
void fit_fullrank<kIsa>(const LocalGaussianProblem& problem, DroppedUpdates* dropped, Team& team) {
  const auto [tiles, frames, classes, lanes] = problem.power.shape;
  PowerModel prior(problem);
  team.run(tiles, [&, frames = frames, classes = classes](Index tile) {
    for (Index t = 0; t < frames; ++t) {
      float* row = problem.power.at(tile, t);
      for (Index i = 0; i < (classes - 1) * kTile; i += kWidth) {
        xsimd::sqrt(Vec::load_unaligned(row + i)).store_unaligned(row + i);
      }
    }
    prior.publish(tile);
  });
  const auto nothing = [](Index /*tile*/) {};
  const auto tiles_in = [&](int round) {
    return round % 3 == 0 ? problem.power.shape[0] : problem.focus;
  };
  for (int step = 0; step < problem.warm_up; ++step) {
    prior.step(team, tiles_in(step), step == 0, false, nothing);
  }
  std::vector<DroppedUpdates> by_tile(tiles);
  for (int iteration = 0; iteration < problem.iterations; ++iteration) {
    prior.step(team, tiles_in(iteration), iteration > 0, true, [&](Index tile) {
      with_channels(problem.observations.shape[2] / 2, [&](auto m) {
        for (Index first = 0; first < kTile; first += kWidth) {
          by_tile[tile] += iterate(m, {tile, first}, problem);
        }
      });
      prior.publish(tile);
    });
  }
  prior.step(team, tiles, problem.iterations > 0, true, nothing);
  for (const DroppedUpdates& part : by_tile) *dropped += part;
}

}  // namespace unbabble
