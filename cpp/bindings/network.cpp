#include "bindings/arrays.h"
#include "network/convolve.h"

namespace unbabble {
namespace {

constexpr Index kMaxDilation = 1 << 20;

py::array py_convolve(const py::array& x, const py::array& weights, const py::array& bias,
                      Index dilation, bool rectify, bool residual, int threads) {
  const auto input = view<const float, 2>("x", x, {kAny, kAny});
  const auto [steps, inputs] = input.shape;
  const auto taps =
      view<const float, 3>("weights", weights, {kAny, inputs, residual ? inputs : kAny});
  const Index outputs = taps.shape[2];
  require(taps.shape[0] == 1 || taps.shape[0] == 3,
          "weights must have 1 or 3 taps, not " + std::to_string(taps.shape[0]));
  require_range("dilation", dilation, 1, kMaxDilation);
  const Convolution layer{.weights = taps,
                          .bias = view<const float, 1>("bias", bias, {outputs}),
                          .dilation = dilation,
                          .rectify = rectify,
                          .residual = residual};
  py::array_t<float> out({steps, outputs});
  launch(threads, UNBABBLE_DISPATCH(convolve), input, layer,
         view<float, 2>("out", out, {steps, outputs}));
  return out;
}

}  // namespace

void bind_network(py::module_& module) { module.def("convolve", &py_convolve); }

}  // namespace unbabble
