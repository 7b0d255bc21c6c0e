#include "mixture/weights.h"

namespace unbabble {
inline namespace UNBABBLE_ISA {

void fit_weights(const MixtureProblem& problem, Weights& weights, Team& team) {
  constexpr Index kFrames = 8;
  const Tiles values = problem.posteriors;
  const Index frames = values.shape[1];
  const Index classes = values.shape[2];
  std::array<Vec, kFrames> present;
  present.fill(1.F);
  for (int left = problem.schedule.iterations; left >= 0; --left) {
    for_lanes(team, values.shape[0], [&](Lanes lanes) {
      Chunk<kFrames> chunk;
      for (Index first = 0; first < frames; first += kFrames) {
        for (Index c = 0; c < kFrames; ++c) {
          const float* row = values.at(lanes.tile, std::min(first + c, frames - 1), 0, lanes.first);
          for (Index k = 0; k < classes; ++k) {
            chunk[k * kFrames + c] = Vec::load_unaligned(row + k * kTile);
          }
        }
        find_posteriors<kFrames>(classes, weights.of(lanes), first, chunk.data(), present.data(),
                                 chunk.data());
        if (left > 0) {
          weights.observe<kFrames>(lanes, first, chunk.data());
        } else {
          store_chunk<kFrames>(lanes, first, chunk.data(), values);
        }
      }
    });
    if (left > 0) weights.update(team);
  }
}

}  // namespace UNBABBLE_ISA
}  // namespace unbabble
