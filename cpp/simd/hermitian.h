// Small Hermitian matrices, one per lane.
//
// H is packed into M * M real numbers. For i > j, [i M + j] is Re H_ij and [j M + i] is Im H_ij;
// the diagonal stays in place. Packed z z^H is the feature vector of an observation: a weighted
// covariance is a sum of features, and z^H H z is their dot product with double_off_diagonal(H).
#pragma once

#include "simd/product.h"

namespace unbabble {
inline namespace UNBABBLE_ISA {

template <class Channels>
using Packed = std::array<Vec, kCapacity<Channels> * kCapacity<Channels>>;
template <class Channels>
using Column = std::array<Complex, kCapacity<Channels>>;

// Frames are handled in chunks whose features fit the first-level cache.
template <class Channels>
inline constexpr Index kChunk = kCapacity<Channels> <= 4 ? 16 : (kCapacity<Channels> <= 6 ? 8 : 4);

XSIMD_INLINE Complex below(Index m, const Vec* h, Index i, Index j) {
  return {h[i * m + j], h[j * m + i]};
}

XSIMD_INLINE void set_below(Index m, Vec* h, Index i, Index j, const Complex& value) {
  h[i * m + j] = value.re;
  h[j * m + i] = value.im;
}

XSIMD_INLINE Complex entry(Index m, const Vec* h, Index i, Index j) {
  if (i == j) return {h[i * m + i], Vec(0.F)};
  return i > j ? below(m, h, i, j) : below(m, h, j, i).conj();
}

XSIMD_INLINE Vec trace(Index m, const Vec* h) {
  Vec sum = h[0];
  for (Index i = 1; i < m; ++i) sum += h[i * m + i];
  return sum;
}

inline void add_to_diagonal(Index m, Vec* h, Vec amount) {
  for (Index i = 0; i < m; ++i) h[i * m + i] += amount;
}

inline void scale(Index m, Vec* h, Vec factor) {
  for (Index d = 0; d < m * m; ++d) h[d] *= factor;
}

// Scales to trace M and adds `loading` I, so that even a zero matrix can be inverted.
XSIMD_INLINE void normalise(Index m, Vec* h, float loading) {
  scale(m, h, static_cast<float>(m) / (trace(m, h) + kTiny));
  add_to_diagonal(m, h, loading);
}

inline void double_off_diagonal(Index m, Vec* h) {
  scale(m, h, 2.F);
  for (Index i = 0; i < m; ++i) h[i * m + i] *= 0.5F;
}

inline constexpr std::array<float, 2 * kMaxChannels * kTile> kSilentFrame{};

// One frame of a spectrogram; zeros past its end.
template <class Channels>
XSIMD_INLINE void load_column(Channels m, Lanes lanes, ConstTiles x, Index frame, Complex* z) {
  const Index last = x.shape[1] - 1;
  const float* values =
      frame > last ? kSilentFrame.data() : x.at(lanes.tile, frame, 0, lanes.first);
  const float* ahead = x.at(lanes.tile, std::min(frame + 2 * kChunk<Channels>, last));
  for (Index i = 0; i < m; ++i) {
    prefetch(ahead + 2 * i * kTile);
    prefetch(ahead + (2 * i + 1) * kTile);
    z[i] = {Vec::load_unaligned(values + 2 * i * kTile),
            Vec::load_unaligned(values + (2 * i + 1) * kTile)};
  }
}

// h = z z^H
template <class Channels>
XSIMD_INLINE void outer(Channels m, const Complex* z, Vec* h) {
  for (Index i = 0; i < m; ++i) {
    h[i * m + i] = z[i].norm();
    for (Index j = 0; j < i; ++j) {
      set_below(m, h, i, j,
                {xsimd::fma(z[i].re, z[j].re, z[i].im * z[j].im),
                 xsimd::fms(z[i].im, z[j].re, z[i].re * z[j].im)});
    }
  }
}

// The features of kChunk frames, padded(M * M) apart.
template <class Channels>
void chunk_features(Channels m, Lanes lanes, ConstTiles x, Index first, Vec* features) {
  UNBABBLE_ROLLED
  for (Index c = 0; c < kChunk<Channels>; ++c) {
    Column<Channels> z;
    load_column(m, lanes, x, first + c, z.data());
    outer(m, z.data(), features + c * padded(m * m));
  }
}

// The sums over frames of w[k] z z^H, padded(M * M) apart. weigh(frame, |z|^2, w) fills w.
template <class Channels, class Weigh>
Buffer weighted_sums(Channels m, Lanes lanes, ConstTiles x, Index classes, const Weigh& weigh) {
  constexpr Index kFrames = kChunk<Channels>;
  const Index size = padded(m * m);
  Buffer sums = zeros(classes * size);
  Buffer features = zeros(kFrames * size);
  Buffer weights = zeros(kFrames * classes);
  for (Index first = 0; first < x.shape[1]; first += kFrames) {
    chunk_features(m, lanes, x, first, features.data());
    for (Index c = 0; c < std::min(kFrames, x.shape[1] - first); ++c) {
      weigh(first + c, trace(m, &features[c * size]), &weights[c * classes]);
    }
    multiply<true>({weights.data(), 1, classes}, {features.data(), size, 1}, classes, kFrames, size,
                   sums.data());
  }
  return sums;
}

// a^H b
XSIMD_INLINE Complex inner(Index m, const Complex* a, const Complex* b) {
  Complex sum = complex_zero();
  for (Index i = 0; i < m; ++i) sum.add_inner(a[i], b[i]);
  return sum;
}

// y = H z
template <class Channels>
XSIMD_INLINE void apply(Channels m, const Vec* h, const Complex* z, Complex* y) {
  for (Index i = 0; i < m; ++i) {
    Complex sum = z[i] * h[i * m + i];
    for (Index j = 0; j < i; ++j) sum.add_product(below(m, h, i, j), z[j]);
    for (Index j = i + 1; j < m; ++j) sum.add_inner(below(m, h, j, i), z[j]);
    y[i] = sum;
  }
}

// H = L D L^H in place: unit lower L below the diagonal, and 1 / D on it. A pivot that rounding
// has eaten is held at a millionth of its diagonal entry.
template <class Channels>
XSIMD_INLINE void factorise(Channels m, Vec* h) {
  for (Index i = 0; i < m; ++i) {
    Column<Channels> row;  // (L D)_ij
    Vec pivot = h[i * m + i];
    const Vec floor = xsimd::fma(pivot, Vec(1e-6F), Vec(kTiny));
    for (Index j = 0; j < i; ++j) row[j] = below(m, h, i, j);
    for (Index j = 0; j < i; ++j) {
      const Complex done = row[j];
      for (Index l = j + 1; l < i; ++l) row[l].subtract_inner(below(m, h, l, j), done);
      const Complex factor = done * h[j * m + j];
      set_below(m, h, i, j, factor);
      pivot = xsimd::fnma(factor.im, done.im, xsimd::fnma(factor.re, done.re, pivot));
    }
    h[i * m + i] = 1.F / xsimd::max(pivot, floor);
  }
}

// log det H from its factors.
inline Vec log_determinant(Index m, const Vec* factors) {
  Vec sum(0.F);
  for (Index i = 0; i < m; ++i) sum -= xsimd::log(factors[i * m + i]);
  return sum;
}

// z = L^-1 z, from the factors.
template <class Channels>
XSIMD_INLINE void substitute_forward(Channels m, const Vec* factors, Complex* z) {
  for (Index j = 0; j < m; ++j) {
    const Complex done = z[j];
    for (Index i = j + 1; i < m; ++i) z[i].subtract_product(below(m, factors, i, j), done);
  }
}

// z = H^-1 z, from the factors.
template <class Channels>
XSIMD_INLINE void solve(Channels m, const Vec* factors, Complex* z) {
  substitute_forward(m, factors, z);
  for (Index i = 0; i < m; ++i) z[i] = z[i] * factors[i * m + i];
  for (Index j = m - 1; j > 0; --j) {
    const Complex done = z[j];
    for (Index i = 0; i < j; ++i) z[i].subtract_inner(below(m, factors, j, i), done);
  }
}

// Replaces the factors of H by H^-1, a column at a time from the last: H^-1 L = L^-H D^-1 is
// upper triangular, which gives each column from those to its right.
template <class Channels>
XSIMD_INLINE void invert_factors(Channels m, Vec* h) {
  for_channels(m, [&](Index step) {
    const Index j = m - 1 - step;
    Column<Channels> factor;
    for (Index i = j + 1; i < m; ++i) factor[i] = below(m, h, i, j);
    Vec diagonal = h[j * m + j];
    for_channels(m, [&](Index i) {
      if (i <= j) return;
      Complex sum = complex_zero();
      sum.re = xsimd::fnma(factor[i].re, h[i * m + i], sum.re);
      sum.im = xsimd::fnma(factor[i].im, h[i * m + i], sum.im);
      for (Index l = j + 1; l < i; ++l) sum.subtract_product(below(m, h, i, l), factor[l]);
      for (Index l = i + 1; l < m; ++l) sum.subtract_inner(below(m, h, l, i), factor[l]);
      set_below(m, h, i, j, sum);
      diagonal = xsimd::fnma(sum.im, factor[i].im, xsimd::fnma(sum.re, factor[i].re, diagonal));
    });
    h[j * m + j] = diagonal;
  });
}

}  // namespace UNBABBLE_ISA
}  // namespace unbabble
