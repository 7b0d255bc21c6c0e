// Per-bin linear algebra on spectrograms.
#pragma once

#include "infra/isa.h"
#include "infra/team.h"
#include "infra/view.h"

namespace unbabble {

// out[k] = sum over frames of weights[k] x x^H. Without weights there is one class, weighted 1.
template <Isa>
void covariances(ConstTiles x, ConstTiles weights, Tiles out, Team& team);

// From a covariance C: forward (D x M) with forward C forward^H = I, and backward (M x D), its
// inverse. D < M keeps the strongest directions.
template <Isa>
void whitening(ConstTiles covariance, float loading, Tiles forward, Tiles backward, Team& team);

// out = matrix x, scaled to length 1 if `unit`.
template <Isa>
void transform(ConstTiles matrix, ConstTiles x, bool unit, Tiles out, Team& team);

// out[m] = |x[m]|^2 / |x|^2
template <Isa>
void power_shares(ConstTiles x, Tiles out, Team& team);

// parts[k] += what all the parts leave of x[channel], times k's share of their power
template <Isa>
void share_rest(ConstTiles x, Index channel, Tiles parts, Team& team);

// out[k I + i] = masks[k] x[channels[k, i]], for as many masks as `channels` has rows.
template <Isa>
void apply_masks(ConstTiles masks, ConstTiles x, View<const int, 2> channels, Tiles out,
                 Team& team);

}  // namespace unbabble
