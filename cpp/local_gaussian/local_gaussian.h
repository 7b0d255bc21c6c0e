// The local Gaussian model of whitened audio, with full-rank spatial covariances R:
//   x[f, t] ~ N(0, S), S = sum of v[k, f, t] R[k, f].
// The sources come first. The last class is noise, whose v is the same in every frame.
#pragma once

#include "infra/isa.h"
#include "infra/team.h"
#include "infra/view.h"

namespace unbabble {

// The number of NMF bases in each source's power model.
inline constexpr Index kNmfBases = 16;

// A first v and R from masks (tile, frame, class).
template <Isa>
void start_fullrank(ConstTiles x, ConstTiles masks, float noise_level, Tiles power,
                    Tiles covariance, Team& team);

struct LocalGaussianProblem {
  ConstTiles observations;             // (tile, frame, 2 M)
  Tiles power;                         // (tile, frame, class) v, in and out
  Tiles covariance;                    // (tile, class, M * M) R with trace M, in and out
  View<float, 3> activations;          // (source, frame, kNmfBases) H, positive; in and out
  View<const float, 1> saliency;       // (tile) its weight in the update of H
  View<const float, 2> activity_mask;  // (source, frame) factor on v; optional
  Index focus = 0;                     // tiles from this one up take part only in every third round
  int warm_up = 0;                     // steps of W H before it is first used
  int iterations = 0;
  bool learn_covariance = true;
};

// Updates that single precision could not make, and that left the old value in place. Digital
// silence and a class without power cause none.
struct DroppedUpdates {
  Index powers = 0;       // of v at one point
  Index covariances = 0;  // of R in one bin

  DroppedUpdates& operator+=(const DroppedUpdates& other) {
    powers += other.powers;
    covariances += other.covariances;
    return *this;
  }
};

template <Isa>
void fit_fullrank(const LocalGaussianProblem& problem, DroppedUpdates* dropped, Team& team);

// The multichannel Wiener filter: out[k I + i] = v[k] mixing[k I + i] R[k] S^-1 x. mixing is
// (tile, row, 2 M), with I = `images` rows for each of the first classes.
template <Isa>
void wiener(ConstTiles x, ConstTiles power, ConstTiles covariance, ConstTiles mixing, Index images,
            Tiles out, Team& team);

}  // namespace unbabble
