#include "wpe/wpe.h"

#include "bindings/arrays.h"

namespace unbabble {
namespace {

py::array py_wpe(const py::array& x, const py::array& y, Index taps, Index delay, int iterations,
                 float floor, float loading, int threads) {
  const WpeProblem problem{
      spectrogram("x", x), spectrogram("y", y), taps, delay, iterations, floor, loading};
  const auto [count, frames, columns, lanes] = problem.x.shape;
  tiles("y", y, count, frames);
  require_range("taps", taps, 1, 2 * kMaxPredictors / problem.y.shape[2]);
  require_range("delay", delay, 1, kMaxPredictors);
  require(floor > 0 && loading > 0, "floor and loading must be positive");
  const NewTiles out(count, frames, columns);
  launch(threads, UNBABBLE_DISPATCH(wpe), problem, out.view);
  return out.array;
}

}  // namespace

void bind_wpe(py::module_& module) {
  module.attr("MOST_PREDICTORS") = kMaxPredictors;
  module.def("wpe", &py_wpe);
}

}  // namespace unbabble
