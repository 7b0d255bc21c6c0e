#include "dsp/spatial.h"

#include "simd/hermitian.h"

namespace unbabble {
namespace {

constexpr int kSubspaceIterations = 4;

// Gram-Schmidt under the inner product a^H C b, by rows. `images` receives C times each row.
void orthonormalise(Index m, const Vec* covariance, Index rows, Complex* basis, Complex* images) {
  for (Index d = 0; d < rows; ++d) {
    Complex* row = basis + d * m;
    Complex* image = images + d * m;
    for (Index e = 0; e < 2 * d; ++e) {  // twice, as float32 needs for close microphones
      const Complex overlap = inner(m, images + (e % d) * m, row);
      for (Index i = 0; i < m; ++i) row[i].subtract_product(overlap, basis[(e % d) * m + i]);
    }
    apply(m, covariance, row, image);
    const Vec factor = 1.F / xsimd::sqrt(xsimd::max(inner(m, row, image).re, Vec(kTiny)));
    for (Index i = 0; i < m; ++i) {
      row[i] = row[i] * factor;
      image[i] = image[i] * factor;
    }
  }
}

template <class Channels>
void transform_lanes(Channels m, Lanes lanes, ConstTiles matrix, ConstTiles x, bool unit,
                     Tiles out) {
  const Index rows = matrix.shape[1];
  std::vector<Complex> entries(rows * m);
  for (Index d = 0; d < rows; ++d) load_column(m, lanes, matrix, d, &entries[d * m]);
  std::vector<Complex> y(rows);
  for (Index t = 0; t < x.shape[1]; ++t) {
    Column<Channels> z;
    load_column(m, lanes, x, t, z.data());
    Vec energy(kTiny);
    for (Index d = 0; d < rows; ++d) {
      Complex sum = complex_zero();
      for (Index i = 0; i < m; ++i) sum.add_product(entries[d * m + i], z[i]);
      energy += sum.norm();
      y[d] = sum;
    }
    const Vec factor = unit ? 1.F / xsimd::sqrt(energy) : 1.F;
    for (Index d = 0; d < rows; ++d) lanes.store_complex(out, t, d, y[d] * factor);
  }
}

}  // namespace

template <>
void covariances<kIsa>(ConstTiles x, ConstTiles weights, Tiles out, Team& team) {
  with_channels(x.shape[2] / 2, [&](auto m) {
    for_lanes(team, x.shape[0], [&](Lanes lanes) {
      const Index classes = out.shape[1];
      const Buffer sums = weighted_sums(m, lanes, x, classes, [&](Index t, Vec, Vec* row) {
        if (weights) {
          lanes.load_row(weights, t, row);
        } else {
          row[0] = 1.F;
        }
      });
      for (Index k = 0; k < classes; ++k) lanes.store_row(out, k, &sums[k * padded(m * m)]);
    });
  });
}

template <>
void whitening<kIsa>(ConstTiles covariance, float loading, Tiles forward, Tiles backward,
                     Team& team) {
  const Index m = backward.shape[1];
  const Index rows = forward.shape[1];
  for_lanes(team, covariance.shape[0], [&](Lanes lanes) {
    Buffer c = zeros(m * m);
    lanes.load_row(covariance, 0, c.data());
    const Vec level = xsimd::sqrt(trace(m, c.data()) / static_cast<float>(m) + 1e-20F);
    normalise(m, c.data(), loading);

    std::vector<Complex> basis(rows * m, complex_zero());
    std::vector<Complex> images(basis);
    for (Index d = 0; d < rows; ++d) basis[d * m + d * m / rows].re = 1.F;
    orthonormalise(m, c.data(), rows, basis.data(), images.data());
    for (int step = 0; rows < m && step < kSubspaceIterations; ++step) {
      basis = images;
      orthonormalise(m, c.data(), rows, basis.data(), images.data());
    }
    for (Index d = 0; d < rows; ++d) {
      for (Index i = 0; i < m; ++i) {
        lanes.store_complex(forward, d, i, basis[d * m + i].conj() * (1.F / level));
        lanes.store_complex(backward, i, d, images[d * m + i] * level);
      }
    }
  });
}

template <>
void transform<kIsa>(ConstTiles matrix, ConstTiles x, bool unit, Tiles out, Team& team) {
  with_channels(x.shape[2] / 2, [&](auto m) {
    for_lanes(team, x.shape[0],
              [&](Lanes lanes) { transform_lanes(m, lanes, matrix, x, unit, out); });
  });
}

template <>
void power_shares<kIsa>(ConstTiles x, Tiles out, Team& team) {
  const Index channels = out.shape[2];
  for_lanes(team, x.shape[0], [&](Lanes lanes) {
    for (Index t = 0; t < x.shape[1]; ++t) {
      std::array<Vec, kMaxChannels> power;
      Vec total(kTiny);
      for (Index i = 0; i < channels; ++i) total += power[i] = lanes.load_complex(x, t, i).norm();
      total = 1.F / total;
      for (Index i = 0; i < channels; ++i) lanes.store(out, t, i, power[i] * total);
    }
  });
}

template <>
void share_rest<kIsa>(ConstTiles x, Index channel, Tiles parts, Team& team) {
  const Index count = parts.shape[2] / 2;
  for_lanes(team, x.shape[0], [&](Lanes lanes) {
    for (Index t = 0; t < x.shape[1]; ++t) {
      Complex rest = lanes.load_complex(x, t, channel);
      Vec total(kTiny);
      for (Index k = 0; k < count; ++k) {
        const Complex part = lanes.load_complex(parts, t, k);
        rest = {rest.re - part.re, rest.im - part.im};
        total += part.norm();
      }
      total = 1.F / total;
      for (Index k = 0; k < count; ++k) {
        const Complex part = lanes.load_complex(parts, t, k);
        const Complex more = rest * (part.norm() * total);
        lanes.store_complex(parts, t, k, {part.re + more.re, part.im + more.im});
      }
    }
  });
}

template <>
void apply_masks<kIsa>(ConstTiles masks, ConstTiles x, View<const int, 2> channels, Tiles out,
                       Team& team) {
  team.run(x.shape[0], [&](Index tile) {
    float* target = out.at(tile);
    for (Index t = 0; t < x.shape[1]; ++t) {
      for (Index k = 0; k < channels.shape[0]; ++k) {
        const float* mask = masks.at(tile, t, k);
        for (Index image = 0; image < channels.shape[1]; ++image, target += 2 * kTile) {
          const float* point = x.at(tile, t, 2 * Index{*channels.at(k, image)});
          for (Index i = 0; i < 2 * kTile; i += kWidth) {
            const Vec gain = Vec::load_unaligned(mask + i % kTile);
            (gain * Vec::load_unaligned(point + i)).store_unaligned(target + i);
          }
        }
      }
    }
  });
}

}  // namespace unbabble
