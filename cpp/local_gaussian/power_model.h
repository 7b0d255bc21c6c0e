// What keeps the full-rank model from fitting every point on its own.
//
// Each source's amplitude, the root of its power v, is smoothed over neighbouring points to give
// a. A low-rank model W H of a follows harmonics and whole sounds, and is updated by one
// multiplicative step under the Kullback-Leibler divergence. Then v = a (W H).
#pragma once

#include "local_gaussian/local_gaussian.h"
#include "simd/rows.h"

namespace unbabble {
inline namespace UNBABBLE_ISA {

class PowerModel {
 public:
  // Tiles are taken in groups, each of which sums its own part of the update of H.
  static constexpr Index kMostGroups = 16;
  static_assert(kNmfBases == kTile, "a Row holds the bins of a tile, or the bases");

  explicit PowerModel(const LocalGaussianProblem& problem)
      : problem_(problem),
        power_(problem.power),
        tiles_(power_.shape[0]),
        frames_(power_.shape[1]),
        sources_(power_.shape[2] - 1),
        groups_(std::min(tiles_, kMostGroups)),
        edges_(tiles_ * 2 * frames_ * sources_),
        next_edges_(edges_.size()),
        bases_(tiles_ * sources_ * kNmfBases, filled(1.F)),
        activation_sums_(sources_ * kNmfBases),
        parts_(groups_ * sources_ * (frames_ + 1)) {
    for (Index k = 0; k < sources_; ++k) sum_activations(k);
  }

  // Tiles read each other's outermost bins from a copy, so their order does not matter.
  void publish(Index tile) {
    float* lowest = &next_edges_[2 * tile * frames_ * sources_];
    float* highest = lowest + frames_ * sources_;
    for (Index t = 0; t < frames_; ++t) {
      for (Index k = 0; k < sources_; ++k) {
        lowest[t * sources_ + k] = *power_.at(tile, t, k, 0);
        highest[t * sources_ + k] = *power_.at(tile, t, k, kTile - 1);
      }
    }
  }

  // One round over the first tiles, which hold published amplitudes. With `smooth` they are
  // smoothed; with `to_power` they then become powers. `then(tile)` runs while the tile is in the
  // cache.
  template <class Then>
  void step(Team& team, Index tiles, bool smooth, bool to_power, const Then& then) {
    if (smooth) edges_ = next_edges_;
    groups_ = std::min(tiles, kMostGroups);
    team.run(groups_, [&](Index group) {
      std::fill_n(part(group, 0), sources_ * (frames_ + 1), filled(0.F));
      std::vector<Row> ratios(frames_);
      for (Index tile = group * tiles / groups_; tile < (group + 1) * tiles / groups_; ++tile) {
        for (Index k = 0; k < sources_; ++k) {
          if (smooth) smooth_amplitude(tile, k);
          fit_bases(tile, k, part(group, k), ratios.data(), to_power);
        }
        then(tile);
      }
    });
    team.run(sources_, [&](Index k) { update_activations(k); });
  }

 private:
  // Weights of a point's neighbours. Sound rings on, so the past weighs more than the future.
  static constexpr float kAcrossBins = 0.3F;
  static constexpr float kFromEarlier = 0.15F;
  static constexpr float kFromLater = 0.07F;
  static constexpr float kFloor = 1e-12F;

  // (frame, basis) numerators of the update of H, and then a row of denominators.
  Row* part(Index group, Index k) { return &parts_[(group * sources_ + k) * (frames_ + 1)]; }

  void smooth_amplitude(Index tile, Index k) {
    const Index frames = frames_;
    const Index sources = sources_;
    const Index step = (sources + 1) * kTile;
    const float* lower = &edges_[(tile > 0 ? 2 * tile - 1 : 0) * frames * sources + k];
    const float* upper = &edges_[std::min(2 * tile + 2, 2 * tiles_ - 1) * frames * sources + k];
    float* const amplitude = power_.at(tile, 0, k);
    const auto lowest = Vec::batch_bool_type::from_mask(1);
    const auto highest = Vec::batch_bool_type::from_mask(std::uint64_t{1} << (kWidth - 1));

    const auto over_bins = [&](Index t) {
      const float* row = amplitude + t * step;
      Row out;
      for (Index i = 0; i < kParts; ++i) {
        const float* at = row + i * kWidth;
        const Vec here = Vec::load_unaligned(at);
        const Vec under =
            i > 0 ? Vec::load_unaligned(at - 1)
                  : xsimd::select(lowest, Vec(lower[t * sources]), xsimd::rotate_right<1>(here));
        const Vec over = i + 1 < kParts ? Vec::load_unaligned(at + 1)
                                        : xsimd::select(highest, Vec(upper[t * sources]),
                                                        xsimd::rotate_left<1>(here));
        out[i] = (under + over) * kAcrossBins + here * (1 - 2 * kAcrossBins);
      }
      return out;
    };
    Row earlier = over_bins(0);
    Row now = earlier;
    for (Index t = 0; t < frames; ++t) {
      const Row later = t + 1 < frames ? over_bins(t + 1) : now;
      for (Index i = 0; i < kParts; ++i) {
        const Vec blend = earlier[i] * kFromEarlier + later[i] * kFromLater +
                          now[i] * (1 - kFromEarlier - kFromLater);
        blend.store_unaligned(amplitude + t * step + i * kWidth);
      }
      earlier = now;
      now = later;
    }
  }

  // W <- W ((a / W H) H^T) / (1 H^T), and this tile's part of the like update of H.
  void fit_bases(Index tile, Index k, Row* part, Row* ratios, bool to_power) {
    Row* w = &bases_[(tile * sources_ + k) * kNmfBases];
    const float* h = problem_.activations.at(k);
    float* amplitude = power_.at(tile, 0, k);
    const Index step = (sources_ + 1) * kTile;
    const Scalars by_frame{h, kNmfBases, 1};
    combine(by_frame, w, frames_, kNmfBases, [&](Index t, Index i, Vec model) {
      ratios[t][i] = Vec::load_unaligned(amplitude + t * step + i * kWidth) / (model + kFloor);
    });
    combine({h, 1, kNmfBases}, ratios, kNmfBases, frames_, [&](Index r, Index i, Vec gain) {
      w[r][i] = xsimd::max(w[r][i] * gain / activation_sums_[k * kNmfBases + r], Vec(1e-8F));
    });

    const float* activity_mask = problem_.activity_mask ? problem_.activity_mask.at(k) : nullptr;
    combine(by_frame, w, frames_, kNmfBases, [&](Index t, Index i, Vec model) {
      float* point = amplitude + t * step + i * kWidth;
      const Vec a = Vec::load_unaligned(point);
      model += kFloor;
      ratios[t][i] = a / model;
      if (!to_power) return;
      const float factor = activity_mask != nullptr ? activity_mask[t] : 1.F;
      (xsimd::fma(a, model, Vec(kFloor)) * factor).store_unaligned(point);
    });
    std::array<Row, kTile> by_bin;  // W times the saliency, with the bases in the lanes
    for (Index bin = 0; bin < kTile; ++bin) {
      for (Index r = 0; r < kNmfBases; ++r) {
        floats(&by_bin[bin])[r] = floats(w + r)[bin] * *problem_.saliency.at(tile);
      }
      for (Index i = 0; i < kParts; ++i) part[frames_][i] += by_bin[bin][i];
    }
    combine({floats(ratios), kTile, 1}, by_bin.data(), frames_, kTile,
            [&](Index t, Index i, Vec sum) { part[t][i] += sum; });
  }

  void update_activations(Index k) {
    Row* total = part(0, k);
    for (Index group = 1; group < groups_; ++group) {
      const Row* other = part(group, k);
      for (Index t = 0; t <= frames_; ++t) {
        for (Index i = 0; i < kParts; ++i) total[t][i] += other[t][i];
      }
    }
    for (Index t = 0; t < frames_; ++t) {
      for (Index i = 0; i < kParts; ++i) {
        float* h = problem_.activations.at(k, t, i * kWidth);
        const Vec factor = total[t][i] / (total[frames_][i] + kTiny);
        xsimd::max(Vec::load_unaligned(h) * factor, Vec(1e-6F)).store_unaligned(h);
      }
    }
    sum_activations(k);
  }

  void sum_activations(Index k) {
    float* sums = &activation_sums_[k * kNmfBases];
    std::fill_n(sums, kNmfBases, kTiny);
    for (Index t = 0; t < frames_; ++t) {
      for (Index r = 0; r < kNmfBases; ++r) sums[r] += *problem_.activations.at(k, t, r);
    }
  }

  const LocalGaussianProblem& problem_;
  Tiles power_;
  Index tiles_;
  Index frames_;
  Index sources_;
  Index groups_;
  std::vector<float> edges_;  // (tile, lowest or highest bin, frame, source)
  std::vector<float> next_edges_;
  std::vector<Row> bases_;              // W: (tile, source, basis)
  std::vector<float> activation_sums_;  // (source, basis) H summed over frames
  std::vector<Row> parts_;
};

}  // namespace UNBABBLE_ISA
}  // namespace unbabble
