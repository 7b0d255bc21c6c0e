// Array views, and the tile layout that every kernel shares.
#pragma once

#include <array>
#include <cstddef>
#include <type_traits>

namespace unbabble {

using Index = std::ptrdiff_t;

// Frequency bins go into the vector lanes, in tiles of this many whatever the instruction set.
inline constexpr Index kTile = 16;
inline constexpr Index kMaxChannels = 32;
inline constexpr Index kMaxClasses = 24;

constexpr Index ceil_div(Index count, Index size) { return (count + size - 1) / size; }

// A C-contiguous array that someone else owns. An absent optional array has no data.
template <class T, std::size_t Rank>
struct View {
  T* data = nullptr;
  std::array<Index, Rank> shape{};

  explicit operator bool() const { return data != nullptr; }

  operator View<const T, Rank>() const
    requires(!std::is_const_v<T>)
  {
    return {data, shape};
  }

  // The address of an element; trailing indices default to zero.
  template <class... Indices>
  [[nodiscard]] T* at(Indices... indices) const {
    const std::array<Index, Rank> index{static_cast<Index>(indices)...};
    Index offset = 0;
    for (std::size_t axis = 0; axis < Rank; ++axis) offset = offset * shape[axis] + index[axis];
    return data + offset;
  }
};

// Tiled arrays have shape (tile, row, column, kTile), where bin = tile * kTile + lane:
//   spectrogram  (tile, frame, 2 M)   real and imaginary part of each channel
//   masks        (tile, frame, K)
//   Hermitian    (tile, class, M * M) packed as described in simd/hermitian.h
//   matrix       (tile, row, 2 columns)
using Tiles = View<float, 4>;
using ConstTiles = View<const float, 4>;

}  // namespace unbabble
