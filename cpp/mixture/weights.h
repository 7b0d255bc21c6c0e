// The half of a mixture's EM that knows nothing of its density: posteriors and weights.
#pragma once

#include "mixture/mixture.h"
#include "simd/vec.h"

namespace unbabble {
inline namespace UNBABBLE_ISA {

// One band's weights, (class, frame), padded with ones to whole chunks.
struct BandWeights {
  const float* data;
  Index stride;

  [[nodiscard]] float operator()(Index k, Index frame) const { return data[k * stride + frame]; }
};

// (class, frame) values of the frames that are handled together: 4, 8 or 16.
template <Index Frames>
using Chunk = std::array<Vec, kMaxClasses * Frames>;

// gamma = present alpha p / (sum over classes of alpha p)
template <Index Frames>
void find_posteriors(Index classes, BandWeights alpha, Index first, const Vec* likelihood,
                     const Vec* present, Vec* posterior);

// Writes a chunk into (tile, frame, class), as far as that has frames.
template <Index Frames>
void store_chunk(Lanes lanes, Index first, const Vec* chunk, Tiles out);

class Weights {
 public:
  explicit Weights(const MixtureProblem& problem);

  [[nodiscard]] BandWeights of(Lanes lanes) const {
    return {&values_[*rule_.band.at(lanes.tile) * classes_ * stride_], stride_};
  }

  // activity[k, t] = sum over the tile's bins of saliency gamma
  template <Index Frames>
  void observe(Lanes lanes, Index first, const Vec* posterior);

  // The M step, from what was observed in every bin. The problem's own weights follow.
  void update(Team& team);

 private:
  static constexpr Index kSpan = 32;  // frames whose weights one task updates

  // alpha[k, t] ~ activity_mask[k, t] (pseudo_count + sum over tiles of share activity[k, t])
  void update_span(Index first);

  MixtureWeights rule_;
  ConstTiles saliency_;
  Index tiles_;
  Index frames_;
  Index classes_;
  Index bands_;
  Index stride_;
  std::vector<float> values_;    // (band, class, stride)
  std::vector<float> activity_;  // (tile, class, stride)
};

// EM on the weights alone. problem.posteriors holds the likelihoods, and ends with the posteriors.
void fit_weights(const MixtureProblem& problem, Weights& weights, Team& team);

}  // namespace UNBABBLE_ISA
}  // namespace unbabble
