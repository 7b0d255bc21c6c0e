#include "mixture/weights.h"

#include "simd/shuffle.h"

namespace unbabble {
inline namespace UNBABBLE_ISA {

template <Index Frames>
void find_posteriors(Index classes, BandWeights alpha, Index first, const Vec* likelihood,
                     const Vec* present, Vec* posterior) {
  std::array<Vec, Frames> total;
  total.fill(kTiny);
  for (Index k = 0; k < classes; ++k) {
    for (Index c = 0; c < Frames; ++c) {
      total[c] += posterior[k * Frames + c] = likelihood[k * Frames + c] * alpha(k, first + c);
    }
  }
  for (Index c = 0; c < Frames; ++c) total[c] = present[c] / total[c];
  for (Index k = 0; k < classes; ++k) {
    for (Index c = 0; c < Frames; ++c) posterior[k * Frames + c] *= total[c];
  }
}

template <Index Frames>
void store_chunk(Lanes lanes, Index first, const Vec* chunk, Tiles out) {
  for (Index c = 0; c < std::min(Frames, out.shape[1] - first); ++c) {
    for (Index k = 0; k < out.shape[2]; ++k) lanes.store(out, first + c, k, chunk[k * Frames + c]);
  }
}

Weights::Weights(const MixtureProblem& problem)
    : rule_(problem.weights),
      saliency_(problem.saliency),
      tiles_(problem.observations.shape[0]),
      frames_(problem.observations.shape[1]),
      classes_(problem.scatter.shape[1]),
      bands_(rule_.values.shape[0]),
      stride_(ceil_div(frames_, kSpan) * kSpan),
      values_(bands_ * classes_ * stride_, 1.F),
      activity_(tiles_ * classes_ * stride_) {
  for (Index row = 0; row < bands_ * classes_; ++row) {
    std::copy_n(rule_.values.at(0, row), frames_, &values_[row * stride_]);
  }
}

template <Index Frames>
void Weights::observe(Lanes lanes, Index first, const Vec* posterior) {
  std::array<Vec, Frames> saliency;
  saliency.fill(1.F);
  for (Index c = 0; saliency_ && c < std::min(Frames, frames_ - first); ++c) {
    saliency[c] = lanes.load(saliency_, first + c, 0);
  }
  std::array<float, kMaxClasses * Frames> sums;
  const Index last = classes_ * Frames - 1;
  for (Index i = 0; i < classes_ * Frames; i += kWidth) {
    std::array<Vec, kWidth> rows;
    for (Index j = 0; j < kWidth; ++j) {
      rows[j] =
          posterior[Frames < kWidth ? std::min(i + j, last) : i + j] * saliency[(i + j) % Frames];
    }
    lane_sums(rows.data()).store_unaligned(&sums[i]);
  }
  for (Index k = 0; k < classes_; ++k) {
    float* activity = &activity_[(lanes.tile * classes_ + k) * stride_ + first];
    const float kept = lanes.first == 0 ? 0.F : 1.F;
    for (Index c = 0; c < Frames; ++c) activity[c] = kept * activity[c] + sums[k * Frames + c];
  }
}

void Weights::update(Team& team) {
  team.run(stride_ / kSpan, [&](Index span) { update_span(span * kSpan); });
}

void Weights::update_span(Index first) {
  const Index size = classes_ * kSpan;
  const Index count = std::min(kSpan, frames_ - first);
  std::vector<float> pooled(bands_ * size);  // (band, class, frame)
  for (Index tile = 0; tile < tiles_; ++tile) {
    for (Index k = 0; k < classes_; ++k) {
      const float* activity = &activity_[(tile * classes_ + k) * stride_ + first];
      float* sums = &pooled[*rule_.band.at(tile) * size + k * kSpan];
      for (Index c = 0; c < kSpan; ++c) sums[c] += activity[c];
    }
  }
  for (Index band = 0; band < bands_; ++band) {
    std::array<float, kMaxClasses * kSpan> weights;
    std::fill_n(weights.begin(), size, rule_.pseudo_count + 1e-10F);
    for (Index other = 0; other < bands_; ++other) {
      const float share = *rule_.share.at(band, other);
      if (share == 0) continue;
      for (Index i = 0; i < size; ++i) weights[i] += share * pooled[other * size + i];
    }
    std::array<float, kSpan> total;
    total.fill(kTiny);
    for (Index k = 0; k < classes_; ++k) {
      for (Index c = 0; rule_.activity_mask && c < count; ++c) {
        weights[k * kSpan + c] *= *rule_.activity_mask.at(k, first + c);
      }
      for (Index c = 0; c < kSpan; ++c) total[c] += weights[k * kSpan + c];
    }
    for (Index k = 0; k < classes_; ++k) {
      float* row = &values_[(band * classes_ + k) * stride_ + first];
      for (Index c = 0; c < kSpan; ++c) row[c] = weights[k * kSpan + c] / total[c];
      std::copy_n(row, count, rule_.values.at(band, k, first));
    }
  }
}

// Here once, and not in every density for every number of channels.
template void find_posteriors<4>(Index, BandWeights, Index, const Vec*, const Vec*, Vec*);
template void store_chunk<4>(Lanes, Index, const Vec*, Tiles);
template void Weights::observe<4>(Lanes, Index, const Vec*);
template void find_posteriors<8>(Index, BandWeights, Index, const Vec*, const Vec*, Vec*);
template void store_chunk<8>(Lanes, Index, const Vec*, Tiles);
template void Weights::observe<8>(Lanes, Index, const Vec*);
template void find_posteriors<16>(Index, BandWeights, Index, const Vec*, const Vec*, Vec*);
template void store_chunk<16>(Lanes, Index, const Vec*, Tiles);
template void Weights::observe<16>(Lanes, Index, const Vec*);

void fit_weights(const MixtureProblem& problem, Weights& weights, Team& team) {
  constexpr Index kFrames = 8;
  const Tiles values = problem.posteriors;
  const Index frames = values.shape[1];
  const Index classes = values.shape[2];
  std::array<Vec, kFrames> present;
  present.fill(1.F);
  for (int left = problem.schedule.iterations; left >= 0; --left) {
    for_lanes(team, values.shape[0], [&](Lanes lanes) {
      Chunk<kFrames> chunk;
      for (Index first = 0; first < frames; first += kFrames) {
        for (Index c = 0; c < kFrames; ++c) {
          const float* row = values.at(lanes.tile, std::min(first + c, frames - 1), 0, lanes.first);
          for (Index k = 0; k < classes; ++k) {
            chunk[k * kFrames + c] = Vec::load_unaligned(row + k * kTile);
          }
        }
        find_posteriors<kFrames>(classes, weights.of(lanes), first, chunk.data(), present.data(),
                                 chunk.data());
        if (left > 0) {
          weights.observe<kFrames>(lanes, first, chunk.data());
        } else {
          store_chunk<kFrames>(lanes, first, chunk.data(), values);
        }
      }
    });
    if (left > 0) weights.update(team);
  }
}

}  // namespace UNBABBLE_ISA
}  // namespace unbabble
