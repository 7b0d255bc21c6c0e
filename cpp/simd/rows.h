// Weighted sums of rows as wide as a tile: the matrix product whose factors all lanes share.
#pragma once

#include "simd/vec.h"

namespace unbabble {
inline namespace UNBABBLE_ISA {

inline constexpr Index kParts = kTile / kWidth;
using Row = std::array<Vec, kParts>;

inline Row filled(float value) {
  Row row;
  row.fill(value);
  return row;
}

inline float* floats(Row* rows) { return reinterpret_cast<float*>(rows); }

// A matrix of numbers, with any strides.
struct Scalars {
  const float* data;
  Index row_step;
  Index column_step;
};

// Calls take(row, part, sum) with every vector of a (count x inner) times b (inner rows). Eight
// sums at once keep the multipliers busy.
template <Index Rows = 8 / kParts, class Take>
XSIMD_INLINE void combine(Scalars a, const Row* b, Index count, Index inner, const Take& take,
                          Index first = 0) {
  UNBABBLE_ROLLED
  for (Index blocks = (count - first) / Rows; blocks > 0; --blocks, first += Rows) {
    std::array<Row, Rows> sums;
    for (Row& sum : sums) sum = filled(0.F);
    const float* column = a.data + first * a.row_step;
    UNBABBLE_UNROLLED_4
    for (Index l = 0; l < inner; ++l, column += a.column_step) {
      for (Index j = 0; j < Rows; ++j) {
        const Vec factor(column[j * a.row_step]);
        for (Index i = 0; i < kParts; ++i) sums[j][i] = xsimd::fma(factor, b[l][i], sums[j][i]);
      }
    }
    for (Index j = 0; j < Rows; ++j) {
      for (Index i = 0; i < kParts; ++i) take(first + j, i, sums[j][i]);
    }
  }
  if constexpr (Rows > 1) {
    if (first < count) combine<1>(a, b, count, inner, take, first);
  }
}

}  // namespace UNBABBLE_ISA
}  // namespace unbabble
