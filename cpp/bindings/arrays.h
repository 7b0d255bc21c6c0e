// What every binding does: check arrays, allocate results, and call a kernel without the GIL.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstdint>
#include <optional>
#include <string>

#include "infra/isa.h"
#include "infra/team.h"
#include "infra/view.h"

namespace unbabble {

namespace py = pybind11;

inline constexpr Index kAny = -1;

inline void require(bool condition, const std::string& message) {
  if (!condition) throw py::value_error(message);
}

inline void require_range(const char* name, Index value, Index least, Index most) {
  if (value >= least && value <= most) return;
  throw py::value_error(std::string(name) + " must be from " + std::to_string(least) + " to " +
                        std::to_string(most) + ", not " + std::to_string(value));
}

// A view of `array`, which must be C-contiguous, not empty, of type T and of this shape.
template <class T, std::size_t Rank>
View<T, Rank> view(const char* name, const py::array& array, const std::array<Index, Rank>& shape) {
  using Value = std::remove_const_t<T>;
  if (!py::isinstance<py::array_t<Value, py::array::c_style>>(array) ||
      reinterpret_cast<std::uintptr_t>(array.data()) % alignof(Value) != 0) {
    throw py::type_error(
        py::str("{} must be a C-contiguous {} array, not {} with strides {}")
            .format(name, py::dtype::of<Value>(), array.dtype(), array.attr("strides")));
  }
  View<T, Rank> result;
  bool fits = array.ndim() == Rank && array.size() > 0;
  for (std::size_t axis = 0; fits && axis < Rank; ++axis) {
    result.shape[axis] = array.shape(static_cast<py::ssize_t>(axis));
    fits = shape[axis] == kAny || shape[axis] == result.shape[axis];
  }
  if (!fits) {
    throw py::value_error(py::str("{} must have shape {} (-1: any size but 0), not {}")
                              .format(name, py::tuple(py::cast(shape)), array.attr("shape")));
  }
  if constexpr (std::is_const_v<T>) {
    result.data = static_cast<T*>(array.data());
  } else {
    result.data = static_cast<T*>(py::array(array).mutable_data());
  }
  return result;
}

template <class T = const float>
View<T, 4> tiles(const char* name, const py::array& array, Index count = kAny, Index rows = kAny,
                 Index columns = kAny) {
  return view<T, 4>(name, array, {count, rows, columns, kTile});
}

// Tiles of complex rows with 1 to kMaxChannels channels.
inline ConstTiles spectrogram(const char* name, const py::array& array) {
  const ConstTiles x = tiles(name, array);
  require(x.shape[2] % 2 == 0, std::string(name) + " must hold real and imaginary parts");
  require_range("the number of channels", x.shape[2] / 2, 1, kMaxChannels);
  return x;
}

// Uninitialised tiles that start on a cache line.
struct NewTiles {
  py::array array;
  Tiles view;

  NewTiles(Index count, Index rows, Index columns) {
    py::array_t<float> storage((count * rows * columns + 1) * kTile);
    const auto address = reinterpret_cast<std::uintptr_t>(storage.data());
    view = {storage.mutable_data() + (64 - address % 64) % 64 / 4, {count, rows, columns, kTile}};
    array = py::array_t<float>(view.shape, view.data, storage);
  }
};

// Runs kernel(arguments..., team) without the GIL. Ctrl-C ends it with KeyboardInterrupt.
template <class Kernel, class... Arguments>
void launch(int threads, Kernel kernel, const Arguments&... arguments) {
  require_range("threads", threads, 1, 4096);
  const py::gil_scoped_release release;
  Team team(threads, [] {
    const py::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  });
  kernel(arguments..., team);
}

void bind_dsp(py::module_& module);
void bind_mixture(py::module_& module);
void bind_local_gaussian(py::module_& module);
void bind_onsets(py::module_& module);
void bind_angles(py::module_& module);
void bind_permutation(py::module_& module);
void bind_network(py::module_& module);
void bind_wpe(py::module_& module);

}  // namespace unbabble
