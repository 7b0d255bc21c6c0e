// The vector type of the instruction set being compiled. Each lane is one frequency bin.
#pragma once

#include <algorithm>
#include <type_traits>
#include <vector>
#include <xsimd/xsimd.hpp>

#include "infra/isa.h"
#include "infra/team.h"
#include "infra/view.h"

// Loops over channels unroll completely. This keeps the loop over frames around them from doing so.
#ifdef __GNUC__
#define UNBABBLE_ROLLED _Pragma("GCC unroll 1")
#define UNBABBLE_UNROLLED_4 _Pragma("GCC unroll 4")
#define UNBABBLE_UNROLLED_8 _Pragma("GCC unroll 8")
#else
#define UNBABBLE_ROLLED
#define UNBABBLE_UNROLLED_4
#define UNBABBLE_UNROLLED_8
#endif

namespace unbabble {
inline namespace UNBABBLE_ISA {

inline constexpr Isa kIsa = Isa::UNBABBLE_ISA;

using Vec = xsimd::batch<float>;
using Buffer = std::vector<Vec>;
inline constexpr Index kWidth = Vec::size;
inline constexpr float kTiny = 1e-30F;

inline Buffer zeros(Index count) { return Buffer(static_cast<std::size_t>(count), Vec(0.F)); }

XSIMD_INLINE void prefetch([[maybe_unused]] const float* address) {
#ifdef __GNUC__
  __builtin_prefetch(address);
#endif
}

struct Complex {
  Vec re;
  Vec im;

  [[nodiscard]] Complex conj() const { return {re, -im}; }
  [[nodiscard]] Vec norm() const { return xsimd::fma(re, re, im * im); }
  Complex operator*(Vec factor) const { return {re * factor, im * factor}; }
  // this += a b
  void add_product(const Complex& a, const Complex& b) {
    re = xsimd::fnma(a.im, b.im, xsimd::fma(a.re, b.re, re));
    im = xsimd::fma(a.im, b.re, xsimd::fma(a.re, b.im, im));
  }
  // this -= a b
  void subtract_product(const Complex& a, const Complex& b) {
    re = xsimd::fma(a.im, b.im, xsimd::fnma(a.re, b.re, re));
    im = xsimd::fnma(a.im, b.re, xsimd::fnma(a.re, b.im, im));
  }
  // this += conj(a) b. Compilers do not fold the sign of conj() into the products.
  void add_inner(const Complex& a, const Complex& b) {
    re = xsimd::fma(a.im, b.im, xsimd::fma(a.re, b.re, re));
    im = xsimd::fnma(a.im, b.re, xsimd::fma(a.re, b.im, im));
  }
  // this -= conj(a) b
  void subtract_inner(const Complex& a, const Complex& b) {
    re = xsimd::fnma(a.im, b.im, xsimd::fnma(a.re, b.re, re));
    im = xsimd::fma(a.im, b.re, xsimd::fnma(a.re, b.im, im));
  }
};

inline Complex complex_zero() { return {Vec(0.F), Vec(0.F)}; }

// The kWidth neighbouring bins that one vector holds, and their place in any tiled array.
struct Lanes {
  Index tile;
  Index first;

  [[nodiscard]] Vec load(ConstTiles array, Index row, Index column) const {
    return Vec::load_unaligned(array.at(tile, row, column, first));
  }
  void store(Tiles array, Index row, Index column, Vec value) const {
    value.store_unaligned(array.at(tile, row, column, first));
  }
  [[nodiscard]] Complex load_complex(ConstTiles array, Index row, Index column) const {
    return {load(array, row, 2 * column), load(array, row, 2 * column + 1)};
  }
  void store_complex(Tiles array, Index row, Index column, const Complex& value) const {
    store(array, row, 2 * column, value.re);
    store(array, row, 2 * column + 1, value.im);
  }
  void load_row(ConstTiles array, Index row, Vec* values) const {
    for (Index column = 0; column < array.shape[2]; ++column) {
      values[column] = load(array, row, column);
    }
  }
  void store_row(Tiles array, Index row, const Vec* values) const {
    for (Index column = 0; column < array.shape[2]; ++column) {
      store(array, row, column, values[column]);
    }
  }
};

// Calls body(lanes) for all bins. One thread takes a whole tile, in the order of its lanes.
template <class Body>
void for_lanes(Team& team, Index tiles, const Body& body) {
  team.run(tiles, [&](Index tile) {
    for (Index first = 0; first < kTile; first += kWidth) body(Lanes{tile, first});
  });
}

// A channel count M, either a compile-time constant or a plain Index. Both convert to Index.
template <Index M>
using Fixed = std::integral_constant<Index, M>;

// The largest value that a channel count of this type can have, for sizing local arrays.
template <class Channels>
inline constexpr Index kCapacity = kMaxChannels;
template <Index M>
inline constexpr Index kCapacity<Fixed<M>> = M;

// Calls body(i) for each channel. Unless a constant count is unrolled by force, the loops in the
// body whose bounds depend on i stay rolled, and their matrices stay in memory.
template <class Channels, class Body>
XSIMD_INLINE void for_channels(Channels m, const Body& body) {
  if constexpr (kCapacity<Channels> <= 8) {
    UNBABBLE_UNROLLED_8
    for (Index i = 0; i < kCapacity<Channels>; ++i) body(i);
  } else {
    for (Index i = 0; i < m; ++i) body(i);
  }
}

#ifndef UNBABBLE_MOST_FIXED  // lowered where compile time matters more than speed
#define UNBABBLE_MOST_FIXED 8
#endif
inline constexpr Index kMostFixed = UNBABBLE_MOST_FIXED;

// Calls body(m), with m a constant for the common channel counts.
template <Index M = 2, class Body>
void with_channels(Index channels, const Body& body) {
  if constexpr (M > kMostFixed) {
    body(channels);
  } else if (channels == M) {
    body(Fixed<M>{});
  } else {
    with_channels<M + 1>(channels, body);
  }
}

}  // namespace UNBABBLE_ISA
}  // namespace unbabble
