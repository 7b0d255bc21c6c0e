// The lane-wise matrix product behind every quadratic form and weighted covariance.
#pragma once

#include "simd/vec.h"

namespace unbabble {
inline namespace UNBABBLE_ISA {

// A matrix of vectors, with any strides.
struct Strided {
  const Vec* data;
  Index row_step;
  Index column_step;

  [[nodiscard]] Vec operator()(Index row, Index column) const {
    return data[row * row_step + column * column_step];
  }
};

// Products have a multiple of this many columns.
inline constexpr Index kColumns = 4;
inline constexpr Index padded(Index count) { return ceil_div(count, kColumns) * kColumns; }

// As many rows at a time as the registers hold.
inline constexpr Index kMostRows = kIsa == Isa::avx512 ? 6 : 3;

template <bool Add, Index Rows>
XSIMD_INLINE void multiply_rows(Strided a, Strided b, Index inner, Index columns, Vec* out) {
  UNBABBLE_ROLLED
  for (Index first = 0; first < columns; first += kColumns) {
    std::array<std::array<Vec, kColumns>, Rows> sum;
    for (Index i = 0; i < Rows; ++i) {
      for (Index j = 0; j < kColumns; ++j) sum[i][j] = Add ? out[i * columns + first + j] : 0.F;
    }
    UNBABBLE_UNROLLED_4
    for (Index l = 0; l < inner; ++l) {
      for (Index j = 0; j < kColumns; ++j) {
        const Vec right = b(l, first + j);
        for (Index i = 0; i < Rows; ++i) sum[i][j] = xsimd::fma(a(i, l), right, sum[i][j]);
      }
    }
    for (Index i = 0; i < Rows; ++i) {
      for (Index j = 0; j < kColumns; ++j) out[i * columns + first + j] = sum[i][j];
    }
  }
}

// out (rows x columns, contiguous) = a (rows x inner) b (inner x columns), or += if Add.
template <bool Add, Index Rows = kMostRows>
void multiply(Strided a, Strided b, Index rows, Index inner, Index columns, Vec* out) {
  // A lone last row would leave the multipliers waiting, so it joins a smaller block.
  for (; rows >= Rows && (rows != Rows + 1 || Rows <= 2); rows -= Rows) {
    multiply_rows<Add, Rows>(a, b, inner, columns, out);
    a.data += Rows * a.row_step;
    out += Rows * columns;
  }
  if constexpr (Rows > 1) {
    if (rows > 0) multiply<Add, Rows - 1>(a, b, rows, inner, columns, out);
  }
}

}  // namespace UNBABBLE_ISA
}  // namespace unbabble
