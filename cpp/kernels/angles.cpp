#include "kernels/angles.h"

#include <limits>
#include <numbers>

#include "simd/hermitian.h"

namespace unbabble {
namespace {

constexpr Index kFewestCells = 10;
constexpr Index kMostCells = 1024;  // a bin may hold fewer distinct values than classes
constexpr float kInfinity = std::numeric_limits<float>::infinity();

using PerClass = std::array<Vec, kMaxClasses>;

// One vector of bins of Points, gathered so that the iterations read it in order.
struct Sample {
  Buffer values;
  Buffer weights;

  Sample(Lanes lanes, const Points& points)
      : values(points.values.shape[1]), weights(values.size(), Vec(1.F)) {
    for (Index t = 0; t < size(); ++t) {
      values[t] = lanes.load(points.values, t, 0);
      if (points.weights) weights[t] = lanes.load(points.weights, t, 0);
    }
  }

  [[nodiscard]] Index size() const { return std::ssize(values); }
};

PerClass load_centroids(Lanes lanes, ConstTiles centroids) {
  PerClass result{};
  for (Index k = 0; k < centroids.shape[1]; ++k) result[k] = lanes.load(centroids, k, 0);
  return result;
}

// Replaces distances by memberships, which are proportional to |distance| ^ (-2 / (fuzziness - 1)).
template <class Classes>
XSIMD_INLINE void memberships(Classes classes, float fuzziness, Vec* u) {
  Vec nearest(kInfinity);
  for (Index k = 0; k < classes; ++k) {
    u[k] = xsimd::fma(u[k], u[k], Vec(1e-20F));
    nearest = xsimd::min(nearest, u[k]);
  }
  Vec total(0.F);
  for (Index k = 0; k < classes; ++k) {
    u[k] = nearest / u[k];
    if (fuzziness != 2) u[k] = xsimd::exp(xsimd::log(u[k]) / (fuzziness - 1));
    total += u[k];
  }
  total = 1.F / total;
  for (Index k = 0; k < classes; ++k) u[k] *= total;
}

// One step of fuzzy c-means: the means weighted by u ^ fuzziness.
template <class Classes>
PerClass fuzzy_means(const Sample& sample, PerClass centroids, Classes classes, float fuzziness) {
  std::array<Vec, kCapacity<Classes>> mass{};
  std::array<Vec, kCapacity<Classes>> sum{};
  for (Index t = 0; t < sample.size(); ++t) {
    std::array<Vec, kCapacity<Classes>> u;
    for (Index k = 0; k < classes; ++k) u[k] = sample.values[t] - centroids[k];
    memberships(classes, fuzziness, u.data());
    for (Index k = 0; k < classes; ++k) {
      const Vec power = fuzziness == 2 ? u[k] * u[k] : xsimd::exp(xsimd::log(u[k]) * fuzziness);
      const Vec weight = power * sample.weights[t];
      mass[k] += weight;
      sum[k] = xsimd::fma(weight, sample.values[t], sum[k]);
    }
  }
  for (Index k = 0; k < classes; ++k) {
    centroids[k] = xsimd::select(mass[k] > 0.F, sum[k] / mass[k], centroids[k]);
  }
  return centroids;
}

// The weighted mean of the values in (low, high], or `otherwise` if there is none.
Vec mean_between(const Sample& sample, Vec low, Vec high, Vec otherwise) {
  Vec mass(0.F);
  Vec sum(0.F);
  for (Index t = 0; t < sample.size(); ++t) {
    const Vec value = sample.values[t];
    const Vec weight = xsimd::select((value > low) & (value <= high), sample.weights[t], Vec(0.F));
    mass += weight;
    sum = xsimd::fma(weight, value, sum);
  }
  return xsimd::select(mass > 0.F, sum / mass, otherwise);
}

// (cell) the weight in each of `cells` equal parts of [low, low + range].
Buffer histogram(const Sample& sample, Vec low, Vec range, Index cells) {
  const auto last = static_cast<float>(cells - 1);
  const Vec per_unit = (last + 1) / (range + kTiny);
  Buffer place(sample.values.size());
  for (Index t = 0; t < sample.size(); ++t) {
    place[t] = xsimd::min(xsimd::floor((sample.values[t] - low) * per_unit), Vec(last));
  }
  Buffer counts = zeros(cells);
  for (Index cell = 0; cell < cells; ++cell) {
    Vec count(0.F);
    for (Index t = 0; t < sample.size(); ++t) {
      count += xsimd::select(place[t] == static_cast<float>(cell), sample.weights[t], Vec(0.F));
    }
    counts[cell] = count;
  }
  return counts;
}

// The angle to the unit vector r comes from the parts of z along and across it, because an arc
// cosine loses half its digits near zero. Overwrites z.
template <class Channels>
XSIMD_INLINE Vec angle_to(Channels m, const Complex* r, Complex* z) {
  Complex along = complex_zero();
  for (Index i = 0; i < m; ++i) along.add_product(r[i].conj(), z[i]);
  Vec across(0.F);
  for (Index i = 0; i < m; ++i) {
    z[i].subtract_product(along, r[i]);
    across += z[i].norm();
  }
  return xsimd::atan(xsimd::sqrt(across / (along.norm() + kTiny)));
}

// Each class's value in frame t, less its centroid.
XSIMD_INLINE void load_distances(Lanes lanes, ConstTiles values, Index t, const PerClass& centroids,
                                 Index classes, Vec* distances) {
  for (Index k = 0; k < classes; ++k) {
    distances[k] = lanes.load(values, t, values.shape[2] == 1 ? 0 : k) - centroids[k];
  }
}

}  // namespace

template <>
void hermitian_angles<kIsa>(ConstTiles x, ConstTiles references, Tiles angles, Team& team) {
  with_channels(x.shape[2] / 2, [&](auto m) {
    for_lanes(team, x.shape[0], [&](Lanes lanes) {
      for (Index k = 0; k < references.shape[1]; ++k) {
        Column<decltype(m)> r;
        load_column(m, lanes, references, k, r.data());
        Vec energy(kTiny);
        for (Index i = 0; i < m; ++i) energy += r[i].norm();
        for (Index i = 0; i < m; ++i) r[i] = r[i] * (1.F / xsimd::sqrt(energy));
        for (Index t = 0; t < x.shape[1]; ++t) {
          Column<decltype(m)> z;
          load_column(m, lanes, x, t, z.data());
          lanes.store(angles, t, k, angle_to(m, r.data(), z.data()));
        }
      }
    });
  });
}

template <>
void histogram_start<kIsa>(Points points, Tiles centroids, Team& team) {
  const Index classes = centroids.shape[1];
  for_lanes(team, centroids.shape[0], [&](Lanes lanes) {
    const Sample sample(lanes, points);
    Vec low(kInfinity);
    Vec high(-kInfinity);
    for (Index t = 0; t < sample.size(); ++t) {
      const auto counts = sample.weights[t] > 0.F;
      low = xsimd::select(counts, xsimd::min(low, sample.values[t]), low);
      high = xsimd::select(counts, xsimd::max(high, sample.values[t]), high);
    }
    const Vec range = xsimd::select(high > low, high - low, Vec(0.F));
    low = xsimd::select(high >= low, low, Vec(0.F));

    // A lane stays open, and has its cells halved, while one of its chosen cells is empty.
    PerClass centres{};
    Vec::batch_bool_type open(true);
    for (Index cells = std::max(kFewestCells, classes); cells <= kMostCells && xsimd::any(open);
         cells *= 2) {
      Buffer counts = histogram(sample, low, range, cells);
      Vec fullest;
      for (Index k = 0; k < classes; ++k) {
        fullest = -1.F;
        Vec chosen(0.F);
        for (Index cell = 0; cell < cells; ++cell) {
          chosen = xsimd::select(counts[cell] > fullest, Vec(static_cast<float>(cell)), chosen);
          fullest = xsimd::max(fullest, counts[cell]);
        }
        for (Index cell = 0; cell < cells; ++cell) {
          counts[cell] = xsimd::select(chosen == static_cast<float>(cell), Vec(-1.F), counts[cell]);
        }
        const Vec centre = low + range * (chosen + 0.5F) / static_cast<float>(cells);
        centres[k] = xsimd::select(open, centre, centres[k]);
      }
      open = open & (fullest <= 0.F) & (range > 0.F);
    }
    for (Index k = 0; k < classes; ++k) lanes.store(centroids, k, 0, centres[k]);
  });
}

// On a line, sorted centroids stay sorted, and each owns the stretch between two midpoints.
template <>
void kmeans<kIsa>(Points points, int iterations, Tiles centroids, Team& team) {
  const Index classes = centroids.shape[1];
  for_lanes(team, centroids.shape[0], [&](Lanes lanes) {
    const Sample sample(lanes, points);
    PerClass means = load_centroids(lanes, centroids);
    for (Index k = 1; k < classes; ++k) {
      for (Index j = k; j > 0; --j) {
        const Vec lower = xsimd::min(means[j - 1], means[j]);
        means[j] = xsimd::max(means[j - 1], means[j]);
        means[j - 1] = lower;
      }
    }
    bool moved = true;
    for (int iteration = 0; iteration < iterations && moved; ++iteration) {
      moved = false;
      Vec low(-kInfinity);
      for (Index k = 0; k < classes; ++k) {
        const Vec high = k + 1 < classes ? 0.5F * (means[k] + means[k + 1]) : Vec(kInfinity);
        const Vec mean = mean_between(sample, low, high, means[k]);
        moved = moved || xsimd::any(mean != means[k]);
        means[k] = mean;
        low = high;
      }
    }
    for (Index k = 0; k < classes; ++k) lanes.store(centroids, k, 0, means[k]);
  });
}

template <>
void fuzzy_cmeans<kIsa>(Points points, float fuzziness, int iterations, float tolerance,
                        Tiles centroids, Team& team) {
  with_channels(centroids.shape[1], [&](auto classes) {
    for_lanes(team, centroids.shape[0], [&](Lanes lanes) {
      const Sample sample(lanes, points);
      PerClass means = load_centroids(lanes, centroids);
      Vec::batch_bool_type moving(true);
      for (int iteration = 0; iteration < iterations && xsimd::any(moving); ++iteration) {
        const PerClass next = fuzzy_means(sample, means, classes, fuzziness);
        Vec step(0.F);
        for (Index k = 0; k < classes; ++k) {
          step = xsimd::max(step, xsimd::abs(next[k] - means[k]));
          means[k] = xsimd::select(moving, next[k], means[k]);
        }
        moving = moving & (step >= tolerance);
      }
      for (Index k = 0; k < classes; ++k) lanes.store(centroids, k, 0, means[k]);
    });
  });
}

template <>
void cosine_masks<kIsa>(ConstTiles values, ConstTiles centroids, Tiles masks, Team& team) {
  const Index classes = centroids.shape[1];
  for_lanes(team, values.shape[0], [&](Lanes lanes) {
    const PerClass means = load_centroids(lanes, centroids);
    for (Index t = 0; t < values.shape[1]; ++t) {
      PerClass distances;
      load_distances(lanes, values, t, means, classes, distances.data());
      Vec nearest(kInfinity);
      Vec owner(0.F);
      for (Index k = 0; k < classes; ++k) {
        const Vec distance = xsimd::abs(distances[k]);
        owner = xsimd::select(distance < nearest, Vec(static_cast<float>(k)), owner);
        nearest = xsimd::min(nearest, distance);
      }
      const Vec mask = xsimd::cos(xsimd::min(nearest, Vec(std::numbers::pi_v<float> / 2)));
      for (Index k = 0; k < classes; ++k) {
        const auto owns = (owner == static_cast<float>(k)) & (mask > 0.F);
        lanes.store(masks, t, k, xsimd::select(owns, mask, Vec(0.F)));
      }
    }
  });
}

template <>
void fuzzy_masks<kIsa>(ConstTiles values, ConstTiles centroids, float fuzziness, Tiles masks,
                       Team& team) {
  for_lanes(team, values.shape[0], [&](Lanes lanes) {
    const PerClass means = load_centroids(lanes, centroids);
    for (Index t = 0; t < values.shape[1]; ++t) {
      PerClass u;
      load_distances(lanes, values, t, means, centroids.shape[1], u.data());
      memberships(centroids.shape[1], fuzziness, u.data());
      lanes.store_row(masks, t, u.data());
    }
  });
}

template <>
void validity_terms<kIsa>(Points points, ConstTiles masks, ConstTiles centroids, Tiles terms,
                          Team& team) {
  const Index classes = centroids.shape[1];
  for_lanes(team, centroids.shape[0], [&](Lanes lanes) {
    const Sample sample(lanes, points);
    const PerClass means = load_centroids(lanes, centroids);
    const Vec mean = mean_between(sample, -kInfinity, kInfinity, 0.F);  // (18)
    Vec total(kTiny);                                                   // (16)
    Vec within(0.F);                                                    // (17)
    for (Index t = 0; t < sample.size(); ++t) {
      const Vec value = sample.values[t];
      Vec error(0.F);
      for (Index k = 0; k < classes; ++k) {
        error += lanes.load(masks, t, k) * (value - means[k]) * (value - means[k]);
      }
      within += sample.weights[t] * error;
      total += sample.weights[t] * (value - mean) * (value - mean);
    }
    lanes.store(terms, 0, 0, within / (total * static_cast<float>(classes)));

    constexpr float kLeast = 1e-12F;  // squared distance, so that equal centroids stay finite
    Vec nearest(kInfinity);           // (20)
    Vec farthest(kLeast);             // (21)
    Vec sum(0.F);
    for (Index i = 0; i < classes; ++i) {
      Vec row(kLeast);
      for (Index j = 0; j < classes; ++j) {
        if (j == i) continue;
        const Vec square = (means[i] - means[j]) * (means[i] - means[j]);
        nearest = xsimd::min(nearest, square);
        farthest = xsimd::max(farthest, square);
        row += square;
      }
      sum += 1.F / row;
    }
    lanes.store(terms, 1, 0, farthest / (nearest + kLeast) * sum);
  });
}

}  // namespace unbabble
