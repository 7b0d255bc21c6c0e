// Weighted prediction error: takes from x what the earlier frames of y predict,
//   d[t] = x[t] - G p[t],  with p[t] the frames t - delay - taps + 1 to t - delay of y.
// Each iteration moves G to the minimum of the sum of |d[t]|^2 / v[t], where v is the mean power
// of d over its channels after the iteration before:
//   G += (sum of d p^H / v) (sum of p p^H / v + loading)^-1
// As the step starts from d, the next one also makes up for its loading and rounding.
// Frames in which x is digitally silent have no say, and stay silent.
#pragma once

#include "infra/isa.h"
#include "infra/team.h"
#include "infra/view.h"

namespace unbabble {

inline constexpr Index kMaxPredictors = 640;  // taps times the channels of y

struct WpeProblem {
  ConstTiles x;  // (tile, frame, 2 N)
  ConstTiles y;  // (tile, frame, 2 M), best whitened
  Index taps = 1;
  Index delay = 1;
  int iterations = 1;
  float floor = 0;    // added to v, as a share of its mean
  float loading = 0;  // a share: half of each entry on the diagonal, and half of their mean
};

template <Isa>
void wpe(const WpeProblem& problem, Tiles out, Team& team);

}  // namespace unbabble
