#include <cmath>

#include "bindings/mixture.h"
#include "kernels/alignment.h"
#include "kernels/angles.h"
#include "kernels/watson.h"

namespace unbabble {
namespace {

using Weights = std::optional<py::array>;

Points points(const py::array& values, const Weights& weights) {
  const ConstTiles given = tiles("values", values, kAny, kAny, 1);
  return {given,
          weights ? tiles("weights", *weights, given.shape[0], given.shape[1], 1) : ConstTiles{}};
}

template <class T = const float>
View<T, 4> centroid_tiles(const py::array& centroids, ConstTiles values) {
  const auto result = tiles<T>("centroids", centroids, values.shape[0], kAny, 1);
  require_range("the number of classes", result.shape[1], 1, kMaxClasses);
  return result;
}

std::array<ConstTiles, 2> values_and_centroids(const py::array& values,
                                               const py::array& centroids) {
  const ConstTiles input = tiles("values", values);
  const ConstTiles means = centroid_tiles(centroids, input);
  require(input.shape[2] == 1 || input.shape[2] == means.shape[1],
          "values must have one column, or one for each centroid");
  return {input, means};
}

ConstTiles mask_tiles(const py::array& masks, Index bins) {
  const ConstTiles result = tiles("masks", masks);
  require_range("the number of classes", result.shape[2], 1, kMaxClasses);
  require_range("bins", bins, 1, result.shape[0] * kTile);
  return result;
}

void require_fuzziness(float fuzziness) {
  require(fuzziness > 1, "fuzziness must be above 1, not " + std::to_string(fuzziness));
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

py::array py_hermitian_angles(const py::array& x, const py::array& references, int threads) {
  const ConstTiles input = spectrogram("x", x);
  const ConstTiles vectors = tiles("references", references, input.shape[0], kAny, input.shape[2]);
  const NewTiles out(input.shape[0], input.shape[1], vectors.shape[1]);
  launch(threads, UNBABBLE_DISPATCH(hermitian_angles), input, vectors, out.view);
  return out.array;
}

py::array py_histogram_start(const py::array& values, const Weights& weights, Index classes,
                             int threads) {
  const Points input = points(values, weights);
  require_range("classes", classes, 1, kMaxClasses);
  const NewTiles out(input.values.shape[0], classes, 1);
  launch(threads, UNBABBLE_DISPATCH(histogram_start), input, out.view);
  return out.array;
}

void py_kmeans(const py::array& values, const Weights& weights, const py::array& centroids,
               int iterations, int threads) {
  const Points input = points(values, weights);
  launch(threads, UNBABBLE_DISPATCH(kmeans), input, iterations,
         centroid_tiles<float>(centroids, input.values));
}

void py_fuzzy_cmeans(const py::array& values, const Weights& weights, const py::array& centroids,
                     float fuzziness, int iterations, float tolerance, int threads) {
  const Points input = points(values, weights);
  require_fuzziness(fuzziness);
  launch(threads, UNBABBLE_DISPATCH(fuzzy_cmeans), input, fuzziness, iterations, tolerance,
         centroid_tiles<float>(centroids, input.values));
}

py::array py_cosine_masks(const py::array& values, const py::array& centroids, int threads) {
  const auto [input, means] = values_and_centroids(values, centroids);
  const NewTiles out(input.shape[0], input.shape[1], means.shape[1]);
  launch(threads, UNBABBLE_DISPATCH(cosine_masks), input, means, out.view);
  return out.array;
}

py::array py_fuzzy_masks(const py::array& values, const py::array& centroids, float fuzziness,
                         int threads) {
  const auto [input, means] = values_and_centroids(values, centroids);
  require_fuzziness(fuzziness);
  const NewTiles out(input.shape[0], input.shape[1], means.shape[1]);
  launch(threads, UNBABBLE_DISPATCH(fuzzy_masks), input, means, fuzziness, out.view);
  return out.array;
}

py::array py_validity_terms(const py::array& values, const Weights& weights, const py::array& masks,
                            const py::array& centroids, int threads) {
  const Points input = points(values, weights);
  const ConstTiles means = centroid_tiles(centroids, input.values);
  const ConstTiles members =
      tiles("masks", masks, means.shape[0], input.values.shape[1], means.shape[1]);
  const NewTiles out(means.shape[0], 2, 1);
  launch(threads, UNBABBLE_DISPATCH(validity_terms), input, members, means, out.view);
  return out.array;
}

py::array py_sweep_orders(const py::array& masks, Index bins, Index first, Index stop, Index group,
                          Index step, int threads) {
  const ConstTiles input = mask_tiles(masks, bins);
  require_range("first", first, 0, bins - 1);
  require_range("stop", stop, first + 1, bins);
  require_range("group", group, 1, bins);
  require_range("step", step, 1, group);
  py::array_t<int> order({bins, input.shape[2]});
  launch(threads, UNBABBLE_DISPATCH(sweep_orders), input, Sweep{{first, stop}, group, step},
         view<int, 2>("order", order, {kAny, kAny}));
  return order;
}

void py_refine_orders(const py::array& masks, const py::array& order,
                      const std::vector<Index>& radii, int threads) {
  const auto slots = view<int, 2>("order", order, {kAny, tiles("masks", masks).shape[2]});
  const auto [bins, classes] = slots.shape;
  for (Index i = 0; i < bins * classes; ++i) require_range("order", slots.data[i], 0, classes - 1);
  for (const Index radius : radii) require_range("a radius", radius, 1, bins);
  launch(threads, UNBABBLE_DISPATCH(refine_orders), mask_tiles(masks, bins), radii, slots);
}

py::array py_match_orders(const py::array& masks, const py::array& targets, Index bins,
                          int threads) {
  const ConstTiles input = mask_tiles(masks, bins);
  const ConstTiles wanted = view<const float, 4>("targets", targets, input.shape);
  py::array_t<int> order({bins, input.shape[2]});
  launch(threads, UNBABBLE_DISPATCH(match_orders), input, wanted,
         view<int, 2>("order", order, {kAny, kAny}));
  return order;
}

}  // namespace

void bind_papers(py::module_& module) {
  define_mixture(module, "fit_watson",
                 []() -> MixtureKernel { return UNBABBLE_DISPATCH(fit_watson); });
  define_mixture(module, "fit_binwise_watson",
                 []() -> MixtureKernel { return UNBABBLE_DISPATCH(fit_binwise_watson); });
  define_mixture(module, "fit_orientations",
                 []() -> MixtureKernel { return UNBABBLE_DISPATCH(fit_orientations); });
  module.def("watson_parameters", &py_watson_parameters);
  module.def("hermitian_angles", &py_hermitian_angles);
  module.def("histogram_start", &py_histogram_start);
  module.def("kmeans", &py_kmeans);
  module.def("fuzzy_cmeans", &py_fuzzy_cmeans);
  module.def("cosine_masks", &py_cosine_masks);
  module.def("fuzzy_masks", &py_fuzzy_masks);
  module.def("validity_terms", &py_validity_terms);
  module.def("sweep_orders", &py_sweep_orders);
  module.def("refine_orders", &py_refine_orders);
  module.def("match_orders", &py_match_orders);
}

}  // namespace unbabble
