#include "local_gaussian/local_gaussian.h"

#include "bindings/arrays.h"

namespace unbabble {
namespace {

// Tiles with a column for each source and one for the noise.
template <class T>
View<T, 4> per_class(const char* name, const py::array& array, ConstTiles x) {
  const auto result = tiles<T>(name, array, x.shape[0], x.shape[1]);
  require_range("the number of classes", result.shape[2], 2, kMaxClasses);
  return result;
}

Index packed_size(ConstTiles x) { return x.shape[2] * x.shape[2] / 4; }

py::tuple py_start_fullrank(const py::array& x, const py::array& masks, float noise_level,
                            int threads) {
  const ConstTiles input = spectrogram("x", x);
  const ConstTiles shares = per_class<const float>("masks", masks, input);
  const NewTiles power(input.shape[0], input.shape[1], shares.shape[2]);
  const NewTiles covariance(input.shape[0], shares.shape[2], packed_size(input));
  launch(threads, UNBABBLE_DISPATCH(start_fullrank), input, shares, noise_level, power.view,
         covariance.view);
  return py::make_tuple(power.array, covariance.array);
}

py::tuple py_fit_fullrank(const py::array& x, const py::array& power, const py::array& covariance,
                          const py::array& activations, const py::array& saliency,
                          const std::optional<py::array>& activity_mask, std::optional<Index> focus,
                          int warm_up, int iterations, bool learn_covariance, int threads) {
  LocalGaussianProblem problem;
  problem.observations = spectrogram("x", x);
  problem.power = per_class<float>("power", power, problem.observations);
  const auto [count, frames, classes, lanes] = problem.power.shape;
  problem.covariance =
      tiles<float>("covariance", covariance, count, classes, packed_size(problem.observations));
  problem.activations =
      view<float, 3>("activations", activations, {classes - 1, frames, kNmfBases});
  problem.saliency = view<const float, 1>("saliency", saliency, {count});
  if (activity_mask)
    problem.activity_mask =
        view<const float, 2>("activity_mask", *activity_mask, {classes - 1, frames});
  problem.focus = focus.value_or(count);
  require_range("focus", problem.focus, 1, count);
  problem.warm_up = warm_up;
  problem.iterations = iterations;
  problem.learn_covariance = learn_covariance;
  DroppedUpdates dropped;
  launch(threads, UNBABBLE_DISPATCH(fit_fullrank), problem, &dropped);
  return py::make_tuple(dropped.powers, dropped.covariances);
}

py::array py_wiener(const py::array& x, const py::array& power, const py::array& covariance,
                    const py::array& mixing, Index sources, int threads) {
  const ConstTiles input = spectrogram("x", x);
  const ConstTiles variances = per_class<const float>("power", power, input);
  const auto [count, frames, classes, lanes] = variances.shape;
  require_range("sources", sources, 1, classes);
  const ConstTiles spatial = tiles("covariance", covariance, count, classes, packed_size(input));
  const ConstTiles rows = tiles("mixing", mixing, count, kAny, input.shape[2]);
  require(rows.shape[1] % sources == 0, "mixing must have as many rows for each source");
  const NewTiles out(count, frames, 2 * rows.shape[1]);
  launch(threads, UNBABBLE_DISPATCH(wiener), input, variances, spatial, rows,
         rows.shape[1] / sources, out.view);
  return out.array;
}

}  // namespace

void bind_local_gaussian(py::module_& module) {
  using py::literals::operator""_a;
  module.attr("NMF_BASES") = kNmfBases;
  module.def("start_fullrank", &py_start_fullrank);
  module.def("fit_fullrank", &py_fit_fullrank, "x"_a, "power"_a, "covariance"_a, "activations"_a,
             "saliency"_a, py::kw_only(), "activity_mask"_a = py::none(), "focus"_a = py::none(),
             "warm_up"_a, "iterations"_a, "learn_covariance"_a = true, "threads"_a = 1);
  module.def("wiener", &py_wiener);
}

}  // namespace unbabble
