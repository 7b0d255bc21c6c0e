// Where bins depend on each other, the lanes hold frames instead.
#include "permutation/permutation.h"

#include <memory>
#include <utility>

#include "infra/assignment.h"
#include "simd/shuffle.h"

namespace unbabble {
namespace {

constexpr int kMostIterations = 20;
constexpr Index kStarts = 8;  // of the first k-means, whose result steers all the others

using Scores = std::array<float, kMaxClasses * kMaxClasses>;

float dot(const Vec* a, const Vec* b, Index length) {
  Vec sum(0.F);
  for (Index i = 0; i < length; ++i) sum = xsimd::fma(a[i], b[i], sum);
  return xsimd::reduce_add(sum);
}

// out[i * columns + j] is the dot product of row i of a with row j of b. A vector's worth of them
// is summed at once, as one alone would wait for each addition.
void dots(const Vec* a, Index rows, const Vec* b, Index columns, Index length, float* out) {
  for (Index first = 0; first < rows; first += kWidth) {
    const Index count = std::min(kWidth, rows - first);
    std::array<const Vec*, kWidth> left;
    for (Index i = 0; i < kWidth; ++i) left[i] = a + (first + std::min(i, count - 1)) * length;
    for (Index j = 0; j < columns; ++j) {
      std::array<Vec, kWidth> sums;
      sums.fill(0.F);
      for (Index l = 0; l < length; ++l) {
        const Vec right = b[j * length + l];
        for (Index i = 0; i < kWidth; ++i) sums[i] = xsimd::fma(left[i][l], right, sums[i]);
      }
      std::array<float, kWidth> totals;
      lane_sums(sums.data()).store_unaligned(totals.data());
      for (Index i = 0; i < count; ++i) out[(first + i) * columns + j] = totals[i];
    }
  }
}

// What brings a mask to mean 0 and length 1, so that a dot product is Pearson's correlation. A
// constant mask becomes zero. Sums are taken about the first value, to keep their digits.
struct Moments {
  Vec origin;
  Vec sum{0.F};
  Vec squares{0.F};

  Vec add(Vec value) {
    value -= origin;
    sum += value;
    squares = xsimd::fma(value, value, squares);
    return value;
  }
  [[nodiscard]] Vec mean(float frames) const { return origin + sum / frames; }
  [[nodiscard]] Vec factor(float frames) const {
    const Vec energy = squares - sum * sum / frames;
    const Vec rounding = 1e-8F * frames * mean(frames) * mean(frames) + kTiny;
    return xsimd::select(energy > rounding, 1.F / xsimd::sqrt(energy), Vec(0.F));
  }
};

// (class, target): Pearson's correlations, for a vector of bins.
template <class Classes>
Buffer correlations(Classes classes, Lanes lanes, ConstTiles masks, ConstTiles targets) {
  constexpr Index kMost = kCapacity<Classes>;
  std::array<Moments, kMost> mine;
  std::array<Moments, kMost> theirs;
  std::array<Vec, kMost * kMost> products{};
  for (Index k = 0; k < classes; ++k) {
    mine[k].origin = lanes.load(masks, 0, k);
    theirs[k].origin = lanes.load(targets, 0, k);
  }
  for (Index t = 1; t < masks.shape[1]; ++t) {
    std::array<Vec, kMost> row;
    for (Index j = 0; j < classes; ++j) row[j] = theirs[j].add(lanes.load(targets, t, j));
    for (Index k = 0; k < classes; ++k) {
      const Vec value = mine[k].add(lanes.load(masks, t, k));
      for (Index j = 0; j < classes; ++j) products[k * classes + j] += value * row[j];
    }
  }
  const auto frames = static_cast<float>(masks.shape[1]);
  Buffer result = zeros(classes * classes);
  for (Index k = 0; k < classes; ++k) {
    for (Index j = 0; j < classes; ++j) {
      const Vec centred = products[k * classes + j] - mine[k].sum * theirs[j].sum / frames;
      result[k * classes + j] = centred * mine[k].factor(frames) * theirs[j].factor(frames);
    }
  }
  return result;
}

// Where each class prefers a different slot, the assignment needs no search.
void assign_slots(const Scores& score, Index classes, int* order) {
  std::fill_n(order, classes, -1);
  for (Index k = 0; k < classes; ++k) {
    const float* row = &score[k * classes];
    int& slot = order[std::max_element(row, row + classes) - row];
    if (slot >= 0) return best_assignment(score.data(), classes, order);
    slot = static_cast<int>(k);
  }
}

void add(Vec* sum, const Vec* row, float sign, Index length) {
  for (Index i = 0; i < length; ++i) sum[i] = xsimd::fma(row[i], Vec(sign), sum[i]);
}

// The standardised masks, with frames in the lanes.
class Profiles {
 public:
  Profiles(ConstTiles masks, Team& team)
      : classes(masks.shape[2]),
        length(ceil_div(masks.shape[1], kWidth)),
        rows_(new Vec[masks.shape[0] * kTile * classes * length]) {
    for_lanes(team, masks.shape[0], [&](Lanes lanes) {
      for (Index k = 0; k < classes; ++k) standardise(masks, lanes, k);
    });
  }

  [[nodiscard]] Vec* row(Index bin, Index k) const { return &rows_[(bin * classes + k) * length]; }

  // score[k * classes + j] is the dot product of the bin's class k with row j of `targets`.
  [[nodiscard]] Scores scores(Index bin, const Vec* targets) const {
    Scores score;
    for (Index k = 0; k < classes; ++k) {
      for (Index j = 0; j < classes; ++j) {
        score[k * classes + j] = dot(row(bin, k), targets + j * length, length);
      }
    }
    return score;
  }

  const Index classes;
  const Index length;  // vectors in a row

 private:
  void standardise(ConstTiles masks, Lanes lanes, Index k) const {
    const Index frames = masks.shape[1];
    Moments moments{lanes.load(masks, 0, k)};
    for (Index t = 1; t < frames; ++t) moments.add(lanes.load(masks, t, k));
    const Vec mean = moments.mean(static_cast<float>(frames));
    const Vec factor = moments.factor(static_cast<float>(frames));
    for (Index i = 0; i < length; ++i) {
      std::array<Vec, kWidth> block;
      for (Index c = 0; c < kWidth; ++c) {
        const Index t = i * kWidth + c;
        block[c] = t < frames ? (lanes.load(masks, t, k) - mean) * factor : Vec(0.F);
      }
      transpose(block);
      for (Index c = 0; c < kWidth; ++c) row(lanes.tile * kTile + lanes.first + c, k)[i] = block[c];
    }
  }

  std::unique_ptr<Vec[]> rows_;  // NOLINT(*-avoid-c-arrays): a vector would fill it first
};

// (26): k-means on the masks of some bins, whatever bin each comes from.
struct Clustering {
  Buffer centroids;           // (cluster, length)
  std::vector<int> labels;    // (bin, class)
  std::vector<float> scores;  // (bin, class, cluster): correlations with the centroids
  float correlation = 0;      // of the masks with their centroids, summed

  Clustering(const Profiles& profiles, BinRange bins, Buffer start)
      : centroids(std::move(start)),
        labels((bins.stop - bins.first) * profiles.classes, -1),
        scores(labels.size() * profiles.classes),
        sums_(zeros(std::ssize(centroids))) {
    for (int iteration = 0; iteration < kMostIterations && assign(profiles, bins); ++iteration) {
      average(profiles);
    }
  }

 private:
  bool assign(const Profiles& profiles, BinRange bins) {
    const Index classes = profiles.classes;
    bool changed = false;
    correlation = 0;
    dots(profiles.row(bins.first, 0), std::ssize(labels), centroids.data(), classes,
         profiles.length, scores.data());
    for (Index i = 0; i < std::ssize(labels); ++i) {
      const float* row = &scores[i * classes];
      const auto nearest = static_cast<int>(std::max_element(row, row + classes) - row);
      correlation += row[nearest];
      if (nearest == labels[i]) continue;
      // Few masks move after the first round, so the sums follow them.
      const Vec* mask = profiles.row(bins.first, i);
      if (labels[i] >= 0) add(&sums_[labels[i] * profiles.length], mask, -1.F, profiles.length);
      add(&sums_[nearest * profiles.length], mask, 1.F, profiles.length);
      labels[i] = nearest;
      changed = true;
    }
    return changed;
  }

  // A cluster that is left empty keeps its centroid.
  void average(const Profiles& profiles) {
    const Index length = profiles.length;
    for (Index j = 0; j < profiles.classes; ++j) {
      const Vec* sum = &sums_[j * length];
      const float energy = dot(sum, sum, length);
      if (!(energy > 1e-6F)) continue;
      const float factor = 1 / std::sqrt(energy);
      for (Index i = 0; i < length; ++i) centroids[j * length + i] = sum[i] * factor;
    }
  }

  Buffer sums_;  // (cluster, length) of its masks
};

// The best of several k-means, each started from the masks of one bin.
Buffer first_centroids(const Profiles& profiles, BinRange bins, Team& team) {
  std::array<Buffer, kStarts> centroids;
  std::array<float, kStarts> correlation{};
  team.run(kStarts, [&](Index i) {
    const Vec* seed = profiles.row(bins.first + i * (bins.stop - bins.first) / kStarts, 0);
    Clustering result(profiles, bins, Buffer(seed, seed + profiles.classes * profiles.length));
    centroids[i] = std::move(result.centroids);
    correlation[i] = result.correlation;
  });
  Index best = 0;
  for (Index i = 1; i < kStarts; ++i) {  // starts that end alike differ by rounding
    if (correlation[i] > correlation[best] + 1e-2F) best = i;
  }
  return centroids[best];
}

// (27): a cluster that got one mask of the bin keeps it, and the rest are assigned optimally.
void repair(Scores& score, const int* labels, Index classes, int* order) {
  for (Index k = 0; k < classes; ++k) {
    if (std::count(labels, labels + classes, labels[k]) > 1) continue;
    score[k * classes + labels[k]] += 4.F * static_cast<float>(classes);  // outweighs all the rest
  }
  assign_slots(score, classes, order);
}

}  // namespace

template <>
void sweep_orders<kIsa>(ConstTiles masks, Sweep sweep, View<int, 2> order, Team& team) {
  const Profiles profiles(masks, team);
  const auto [bins, classes] = order.shape;
  Buffer centroids = first_centroids(profiles, sweep.start, team);
  // A bin takes its order from the last group that holds it.
  for (Index first = 0, done = 0; done < bins; first = done) {
    const BinRange group{first, std::min(first + sweep.group, bins)};
    done = group.stop == bins ? bins : first + sweep.step;
    Clustering result(profiles, group, std::move(centroids));
    for (Index bin = first; bin < done; ++bin) {
      const Index row = (bin - first) * classes;
      Scores score;
      std::copy_n(&result.scores[row * classes], classes * classes, score.begin());
      repair(score, &result.labels[row], classes, order.at(bin));
    }
    centroids = std::move(result.centroids);
  }
}

template <>
void refine_orders<kIsa>(ConstTiles masks, const std::vector<Index>& radii, View<int, 2> order,
                         Team& team) {
  const Profiles profiles(masks, team);
  const Index bins = order.shape[0];
  const Index length = profiles.length;
  for (const Index radius : radii) {
    team.run(1, [&](Index) {  // as a task, so that Ctrl-C is seen between passes
      Buffer sums = zeros(profiles.classes * length);
      const auto include = [&](Index bin, float sign) {
        if (bin < 0 || bin >= bins) return;
        for (Index j = 0; j < profiles.classes; ++j) {
          add(&sums[j * length], profiles.row(bin, *order.at(bin, j)), sign, length);
        }
      };
      for (Index bin = 0; bin < std::min(radius, bins); ++bin) include(bin, 1);
      for (Index bin = 0; bin < bins; ++bin) {
        include(bin + radius, 1);
        include(bin, -1);
        assign_slots(profiles.scores(bin, sums.data()), profiles.classes, order.at(bin));
        include(bin, 1);
        include(bin - radius, -1);
      }
    });
  }
}

template <>
void match_orders<kIsa>(ConstTiles masks, ConstTiles targets, View<int, 2> order, Team& team) {
  const Index classes = masks.shape[2];
  for_lanes(team, masks.shape[0], [&](Lanes lanes) {
    Buffer score;
    with_channels(classes, [&](auto count) { score = correlations(count, lanes, masks, targets); });
    const Index first = lanes.tile * kTile + lanes.first;
    for (Index lane = 0; lane < std::min(kWidth, order.shape[0] - first); ++lane) {
      Scores gains;
      for (Index i = 0; i < classes * classes; ++i) gains[i] = score[i].get(lane);
      assign_slots(gains, classes, order.at(first + lane));
    }
  });
}

}  // namespace unbabble
