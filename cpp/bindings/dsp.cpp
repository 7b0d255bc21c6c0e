#include <cmath>

#include "bindings/arrays.h"
#include "dsp/spatial.h"
#include "dsp/tiling.h"

namespace unbabble {
namespace {

void py_pack(const py::array& spectra, const py::array& out, Index first) {
  const auto source = view<const std::complex<float>, 3>("spectra", spectra, {kAny, kAny, kAny});
  const Tiles target = tiles<float>("out", out, kAny, kAny, 2 * source.shape[0]);
  require_range("first", first, 0, target.shape[1] - source.shape[1]);
  const py::gil_scoped_release release;
  UNBABBLE_DISPATCH(pack)(source, target, first);
}

void py_unpack(const py::array& x, Index channel, Index first, const py::array& out) {
  const ConstTiles source = tiles("x", x);
  const auto target = view<std::complex<float>, 2>("out", out, {kAny, kAny});
  require_range("channel", channel, 0, source.shape[2] / 2 - 1);
  require_range("first", first, 0, source.shape[1] - target.shape[0]);
  const py::gil_scoped_release release;
  UNBABBLE_DISPATCH(unpack)(source, channel, first, target);
}

py::array py_covariances(const py::array& x, const std::optional<py::array>& weights, int threads) {
  const ConstTiles input = spectrogram("x", x);
  const auto [count, frames, parts, lanes] = input.shape;
  const ConstTiles given = weights ? tiles("weights", *weights, count, frames) : ConstTiles{};
  const Index classes = given ? given.shape[2] : 1;
  require_range("the number of classes", classes, 1, kMaxClasses);
  const NewTiles out(count, classes, parts * parts / 4);
  launch(threads, UNBABBLE_DISPATCH(covariances), input, given, out.view);
  return out.array;
}

py::tuple py_whitening(const py::array& covariance, Index rows, float loading, int threads) {
  const ConstTiles input = tiles("covariance", covariance, kAny, 1);
  const Index m = std::lround(std::sqrt(input.shape[2]));
  require(m * m == input.shape[2] && m <= kMaxChannels, "covariance must hold M * M values");
  require_range("rows", rows, 1, m);
  const NewTiles forward(input.shape[0], rows, 2 * m);
  const NewTiles backward(input.shape[0], m, 2 * rows);
  launch(threads, UNBABBLE_DISPATCH(whitening), input, loading, forward.view, backward.view);
  return py::make_tuple(forward.array, backward.array);
}

py::array py_transform(const py::array& matrix, const py::array& x, bool unit, int threads) {
  const ConstTiles input = spectrogram("x", x);
  const ConstTiles rows = tiles("matrix", matrix, input.shape[0], kAny, input.shape[2]);
  const NewTiles out(input.shape[0], input.shape[1], 2 * rows.shape[1]);
  launch(threads, UNBABBLE_DISPATCH(transform), rows, input, unit, out.view);
  return out.array;
}

py::array py_power_shares(const py::array& x, int threads) {
  const ConstTiles input = spectrogram("x", x);
  const NewTiles out(input.shape[0], input.shape[1], input.shape[2] / 2);
  launch(threads, UNBABBLE_DISPATCH(power_shares), input, out.view);
  return out.array;
}

void py_share_rest(const py::array& x, Index channel, const py::array& parts, int threads) {
  const ConstTiles input = spectrogram("x", x);
  const Tiles target = tiles<float>("parts", parts, input.shape[0], input.shape[1]);
  require_range("channel", channel, 0, input.shape[2] / 2 - 1);
  launch(threads, UNBABBLE_DISPATCH(share_rest), input, channel, target);
}

py::array py_apply_masks(const py::array& masks, const py::array& x, const py::array& channels,
                         int threads) {
  const ConstTiles input = spectrogram("x", x);
  const ConstTiles gains = tiles("masks", masks, input.shape[0], input.shape[1]);
  const auto chosen = view<const int, 2>("channels", channels, {kAny, kAny});
  const Index outputs = chosen.shape[0] * chosen.shape[1];
  require_range("the number of rows of channels", chosen.shape[0], 1, gains.shape[2]);
  for (Index i = 0; i < outputs; ++i) {
    require_range("channels", chosen.data[i], 0, input.shape[2] / 2 - 1);
  }
  const NewTiles out(input.shape[0], input.shape[1], 2 * outputs);
  launch(threads, UNBABBLE_DISPATCH(apply_masks), gains, input, chosen, out.view);
  return out.array;
}

py::array py_empty_tiles(Index count, Index rows, Index columns) {
  for (const Index size : {count, rows}) require_range("a size", size, 0, Index{1} << 24);
  require_range("columns", columns, 0, 4096);
  return NewTiles(count, rows, columns).array;
}

}  // namespace

void bind_dsp(py::module_& module) {
  module.def("empty_tiles", &py_empty_tiles);
  module.def("pack", &py_pack);
  module.def("unpack", &py_unpack);
  module.def("covariances", &py_covariances);
  module.def("whitening", &py_whitening);
  module.def("transform", &py_transform);
  module.def("power_shares", &py_power_shares);
  module.def("share_rest", &py_share_rest);
  module.def("apply_masks", &py_apply_masks);
}

}  // namespace unbabble
