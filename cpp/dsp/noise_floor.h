// The noise floor of each bin.
#pragma once

#include "simd/vec.h"

namespace unbabble {
inline namespace UNBABBLE_ISA {

// The level that a tenth of the powers lie under, to within 0.4 dB. Powers up to `silence` do not
// count, and the result is at least that.
inline Vec noise_floor(const Buffer& powers, float silence) {
  const auto count_to = [&](Vec level) {
    xsimd::batch<std::int32_t> count(0);  // each sum of floats would wait for the last
    for (const Vec& power : powers) {
      count = xsimd::incr_if(count, xsimd::batch_bool_cast<std::int32_t>(power <= level));
    }
    return xsimd::to_float(count);
  };
  const Vec wanted = 0.1F * static_cast<float>(powers.size()) + 0.9F * count_to(silence);
  Vec level(silence);
  for (const float factor : {1e5F, 316.F, 17.8F, 4.22F, 2.05F, 1.43F, 1.2F, 1.09F}) {
    level = xsimd::select(count_to(level * factor) < wanted, level * factor, level);
  }
  return level;
}

}  // namespace UNBABBLE_ISA
}  // namespace unbabble
