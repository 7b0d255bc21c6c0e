// One layer of a network of python/unbabble/models/network.py. Outputs are in the vector lanes.
#pragma once

#include "infra/isa.h"
#include "infra/team.h"
#include "infra/view.h"

namespace unbabble {

struct Convolution {
  View<const float, 3> weights;  // (tap, input, output), with 1 or 3 taps
  View<const float, 1> bias;     // (output)
  Index dilation = 1;
  bool rectify = false;
  bool residual = false;  // needs as many outputs as inputs
};

// x (step, input) -> y (step, output), where x is zero outside its steps:
//   y[t] = bias + sum_k x[t + (k - taps / 2) dilation] weights[k]
//   y[t] = max(y[t], 0)   if rectify
//   y[t] = y[t] + x[t]    if residual
// With one tap it is a matrix product. With three, the rounding of y[t] depends on t modulo four
// dilations, and on the steps up to four dilations away.
template <Isa>
void convolve(View<const float, 2> x, const Convolution& layer, View<float, 2> y, Team& team);

}  // namespace unbabble
