#include "mixture/mixture.h"

#include <cmath>

#include "bindings/arrays.h"
#include "mixture/watson.h"

namespace unbabble {
namespace {

using MixtureKernel = void (*)(const MixtureProblem&, Team&);

enum class Alignment : std::uint8_t { never, optional };

// Every mixture takes the same arguments. `choose` gives the kernel for the active instruction set.
void define_mixture(py::module_& module, const char* name, Alignment alignment,
                    MixtureKernel (*choose)()) {
  const auto fit = [alignment, choose](const py::array& z, const py::array& scatter,
                                       const py::array& weights, const py::array& band,
                                       const py::array& share,
                                       const std::optional<py::array>& saliency,
                                       const std::optional<py::array>& activity_mask,
                                       float pseudo_count, int iterations, int align_every,
                                       bool learn_shapes, bool posteriors, int threads) {
    MixtureProblem problem;
    problem.observations = spectrogram("z", z);
    const auto [count, frames, parts, lanes] = problem.observations.shape;
    problem.scatter = tiles<float>("scatter", scatter, count, kAny, parts * parts / 4);
    const Index classes = problem.scatter.shape[1];
    require_range("the number of classes", classes, 1, kMaxClasses);
    if (saliency) problem.saliency = tiles("saliency", *saliency, count, frames, 1);

    MixtureWeights& rule = problem.weights;
    rule.values = view<float, 3>("weights", weights, {kAny, classes, frames});
    const Index bands = rule.values.shape[0];
    rule.band = view<const int, 1>("band", band, {count});
    for (Index tile = 0; tile < count; ++tile) {
      require_range("band", *rule.band.at(tile), 0, bands - 1);
    }
    rule.share = view<const float, 2>("share", share, {bands, bands});
    if (activity_mask)
      rule.activity_mask = view<const float, 2>("activity_mask", *activity_mask, {classes, frames});
    rule.pseudo_count = pseudo_count;
    require(align_every == 0 || alignment == Alignment::optional,
            "align_every must be 0 for this mixture, not " + std::to_string(align_every));
    problem.schedule = {
        .iterations = iterations, .align_every = align_every, .learn_shapes = learn_shapes};

    py::object result = py::none();
    require(posteriors || learn_shapes, "a fit of the weights alone needs the posteriors");
    if (posteriors) {
      const NewTiles out(count, frames, classes);
      problem.posteriors = out.view;
      result = out.array;
    }
    launch(threads, choose(), problem);
    return result;
  };
  using py::literals::operator""_a;
  module.def(name, fit, "z"_a, "scatter"_a, "weights"_a, "band"_a, "share"_a, py::kw_only(),
             "saliency"_a = py::none(), "activity_mask"_a = py::none(), "pseudo_count"_a = 0.F,
             "iterations"_a, "align_every"_a = 0, "learn_shapes"_a = true, "posteriors"_a = true,
             "threads"_a = 1);
}

py::tuple py_watson_parameters(const py::array& scatter, int threads) {
  const ConstTiles input = tiles("scatter", scatter);
  const Index m = std::lround(std::sqrt(input.shape[2]));
  require(m * m == input.shape[2], "scatter must hold M * M values");
  require_range("the number of channels", m, 2, kMaxChannels);
  const NewTiles orientations(input.shape[0], input.shape[1], 2 * m);
  const NewTiles concentrations(input.shape[0], input.shape[1], 2);
  launch(threads, UNBABBLE_DISPATCH(watson_parameters), input, orientations.view,
         concentrations.view);
  return py::make_tuple(orientations.array, concentrations.array);
}

}  // namespace

void bind_mixture(py::module_& module) {
  define_mixture(module, "fit_angular_gaussian", Alignment::never,
                 []() -> MixtureKernel { return UNBABBLE_DISPATCH(fit_angular_gaussian); });
  define_mixture(module, "fit_watson", Alignment::optional,
                 []() -> MixtureKernel { return UNBABBLE_DISPATCH(fit_watson); });
  define_mixture(module, "fit_binwise_watson", Alignment::optional,
                 []() -> MixtureKernel { return UNBABBLE_DISPATCH(fit_binwise_watson); });
  define_mixture(module, "fit_orientations", Alignment::never,
                 []() -> MixtureKernel { return UNBABBLE_DISPATCH(fit_orientations); });
  module.def("watson_parameters", &py_watson_parameters);
}

}  // namespace unbabble
