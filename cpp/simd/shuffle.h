// Moving values between lanes. xsimd's own haddp is wrong on AVX-512, and its transpose slow.
#pragma once

#include <complex>

#include "simd/vec.h"

namespace unbabble {
inline namespace UNBABBLE_ISA {

// The even lanes of a and then b, and their odd lanes: what loading complex numbers does.
XSIMD_INLINE std::array<Vec, 2> unzip(Vec a, Vec b) {
  alignas(Vec) std::array<std::complex<float>, kWidth> pairs;
  a.store_aligned(reinterpret_cast<float*>(pairs.data()));
  b.store_aligned(reinterpret_cast<float*>(pairs.data()) + kWidth);
  const auto both = xsimd::batch<std::complex<float>>::load_aligned(pairs.data());
  return {both.real(), both.imag()};
}

// Lane i of the result is the sum of rows[i].
XSIMD_INLINE Vec lane_sums(const Vec* rows) {
  if constexpr (kIsa != Isa::avx512) return xsimd::haddp(rows);
  std::array<Vec, kWidth> sums;
  for (Index count = kWidth / 2; count > 0; count /= 2, rows = sums.data()) {
    for (Index i = 0; i < count; ++i) {
      const auto [even, odd] = unzip(rows[2 * i], rows[2 * i + 1]);
      sums[i] = even + odd;
    }
  }
  return sums[0];
}

XSIMD_INLINE void transpose(std::array<Vec, kWidth>& rows) {
  for (Index stage = 1; stage < kWidth; stage *= 2) {
    const auto old = rows;
    for (Index i = 0; i < kWidth / 2; ++i) {
      const auto [even, odd] = unzip(old[2 * i], old[2 * i + 1]);
      rows[i] = even;
      rows[i + kWidth / 2] = odd;
    }
  }
}

}  // namespace UNBABBLE_ISA
}  // namespace unbabble
