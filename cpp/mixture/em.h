// The EM loop that all directional mixtures share. For class k, bin f and frame t:
//
//   E step   q = z^H A[k, f] z                                    quadratic form
//            gamma = alpha[k, t] p(q) / (its sum over classes)    posterior
//   M step   scatter[k, f] = sum over t of gamma u(q) z z^H
//            alpha[k, t] ~ sum over f of saliency gamma           weight
//
// A Density is built from (m, classes) for one vector of bins, and provides:
//   prepare(k, h)          turns class k's scatter, in place, into A
//   likelihoods(q, p, u)   p, at most 1 and up to a factor common to the classes, and u
//   finish(h)              scales a new scatter
//   kAligns                whether the classes of a bin can be reordered
#pragma once

#include <optional>

#include "mixture/mixture.h"
#include "mixture/order_search.h"
#include "simd/hermitian.h"
#include "simd/shuffle.h"

namespace unbabble {
inline namespace UNBABBLE_ISA {

// (class, frame) values of the frames that are handled together.
template <class Channels>
using Chunk = std::array<Vec, kMaxClasses * kChunk<Channels>>;

// The E step for one vector of bins, a chunk of frames at a time.
template <template <class> class Density, class Channels>
class Expectation {
 public:
  Expectation(Channels m, Lanes lanes, const MixtureProblem& problem, BandWeights weights)
      : density(m, problem.scatter.shape[1]),
        features(zeros(kFrames * padded(m * m))),
        m_(m),
        lanes_(lanes),
        observations_(problem.observations),
        weights_(weights),
        classes_(problem.scatter.shape[1]),
        forms_(zeros(classes_ * size())) {
    for (Index k = 0; k < classes_; ++k) {
      lanes.load_row(problem.scatter, k, &forms_[k * size()]);
      density.prepare(k, &forms_[k * size()]);
      double_off_diagonal(m, &forms_[k * size()]);
    }
  }

  // Fills the public members for the chunk that starts at this frame.
  void evaluate(Index first) {
    Chunk<Channels> quadratic_form;
    chunk_features(m_, lanes_, observations_, first, features.data());
    multiply<false>({forms_.data(), size(), 1}, {features.data(), 1, size()}, classes_, m_ * m_,
                    kFrames, quadratic_form.data());
    density.likelihoods(quadratic_form.data(), likelihood.data(), scatter_factor.data());
    find_posteriors(first);
  }

  Density<Channels> density;
  Buffer features;                 // z z^H of each frame
  Chunk<Channels> likelihood;      // p
  Chunk<Channels> scatter_factor;  // u
  Chunk<Channels> posterior{};     // gamma

 private:
  static constexpr Index kFrames = kChunk<Channels>;

  [[nodiscard]] Index size() const { return padded(m_ * m_); }

  // gamma = alpha p / (sum over classes of alpha p), and zero where z is.
  void find_posteriors(Index first) {
    const Index classes = classes_;
    const BandWeights alpha = weights_;
    std::array<Vec, kFrames> total;
    total.fill(kTiny);
    for (Index k = 0; k < classes; ++k) {
      for (Index c = 0; c < kFrames; ++c) {
        posterior[k * kFrames + c] = likelihood[k * kFrames + c] * alpha(k, first + c);
        total[c] += posterior[k * kFrames + c];
      }
    }
    std::array<Vec, kFrames> reciprocal;
    for (Index c = 0; c < kFrames; ++c) {
      const auto present = trace(m_, &features[c * size()]) > 1e-20F;
      reciprocal[c] = xsimd::select(present, 1.F / total[c], Vec(0.F));
    }
    for (Index k = 0; k < classes; ++k) {
      for (Index c = 0; c < kFrames; ++c) posterior[k * kFrames + c] *= reciprocal[c];
    }
  }

  Channels m_;
  Lanes lanes_;
  ConstTiles observations_;
  BandWeights weights_;
  Index classes_;
  Buffer forms_;  // A of each class, ready for a dot product with the features
};

template <template <class> class Density, class Channels>
class MixtureEm {
 public:
  MixtureEm(Channels m, const MixtureProblem& problem)
      : m_(m),
        problem_(problem),
        tiles_(problem.observations.shape[0]),
        frames_(problem.observations.shape[1]),
        classes_(problem.scatter.shape[1]),
        bands_(problem.weights.values.shape[0]),
        stride_(ceil_div(frames_, kSpan) * kSpan),
        weights_(bands_ * classes_ * stride_, 1.F),
        activity_(tiles_ * classes_ * stride_) {}

  void run(Team& team) {
    const auto& schedule = problem_.schedule;
    for (Index row = 0; row < bands_ * classes_; ++row) {
      std::copy_n(problem_.weights.values.at(0, row), frames_, &weights_[row * stride_]);
    }
    for (int iteration = 1; iteration <= schedule.iterations; ++iteration) {
      const bool align = schedule.align_every > 0 && iteration % schedule.align_every == 0;
      for_lanes(team, tiles_, [&](Lanes lanes) { iterate(lanes, align); });
      team.run(stride_ / kSpan, [&](Index span) { update_weights(span * kSpan); });
    }
    if (problem_.posteriors) {
      for_lanes(team, tiles_, [&](Lanes lanes) { write_posteriors(lanes); });
    }
    for (Index row = 0; row < bands_ * classes_; ++row) {
      std::copy_n(&weights_[row * stride_], frames_, problem_.weights.values.at(0, row));
    }
  }

 private:
  static constexpr Index kFrames = kChunk<Channels>;
  static constexpr Index kSpan = 32;  // frames whose weights one task updates
  using EStep = Expectation<Density, Channels>;

  [[nodiscard]] BandWeights weights_of(Lanes lanes) const {
    return {&weights_[*problem_.weights.band.at(lanes.tile) * classes_ * stride_], stride_};
  }

  // The E step and the sums of the M step share one pass over the frames.
  void iterate(Lanes lanes, bool align) {
    const bool learn = problem_.schedule.learn_shapes;
    const Index size = padded(m_ * m_);
    EStep e_step(m_, lanes, problem_, weights_of(lanes));
    Buffer scatter = zeros(classes_ * size);
    std::optional<OrderSearch<kFrames>> search;
    if (Density<Channels>::kAligns && align) search.emplace(classes_);

    for (Index first = 0; first < frames_; first += kFrames) {
      e_step.evaluate(first);
      add_activity(lanes, first, e_step.posterior);
      if (learn) add_scatter(e_step, scatter.data());
      if (search) search->observe(first, e_step.likelihood.data(), weights_of(lanes));
    }
    if (!learn) return;
    for (Index k = 0; k < classes_; ++k) e_step.density.finish(&scatter[k * size]);
    if (search) permute(search->best(), classes_, size, scatter.data());
    for (Index k = 0; k < classes_; ++k) lanes.store_row(problem_.scatter, k, &scatter[k * size]);
  }

  void write_posteriors(Lanes lanes) const {
    EStep e_step(m_, lanes, problem_, weights_of(lanes));
    for (Index first = 0; first < frames_; first += kFrames) {
      e_step.evaluate(first);
      for (Index c = 0; c < std::min(kFrames, frames_ - first); ++c) {
        for (Index k = 0; k < classes_; ++k) {
          lanes.store(problem_.posteriors, first + c, k, e_step.posterior[k * kFrames + c]);
        }
      }
    }
  }

  // scatter[k] += sum over the chunk of gamma u z z^H
  void add_scatter(const EStep& e_step, Vec* scatter) const {
    const Index size = padded(m_ * m_);
    const Index count = classes_ * kFrames;
    Chunk<Channels> factor;
    for (Index i = 0; i < count; ++i) factor[i] = e_step.scatter_factor[i] * e_step.posterior[i];
    multiply<true>({factor.data(), kFrames, 1}, {e_step.features.data(), size, 1}, classes_,
                   kFrames, size, scatter);
  }

  // activity[k, t] = sum over the tile's bins of saliency gamma
  void add_activity(Lanes lanes, Index first, const Chunk<Channels>& posterior) {
    std::array<Vec, kFrames> saliency;
    saliency.fill(1.F);
    for (Index c = 0; problem_.saliency && c < std::min(kFrames, frames_ - first); ++c) {
      saliency[c] = lanes.load(problem_.saliency, first + c, 0);
    }
    std::array<float, kMaxClasses * kFrames> sums;
    for (Index i = 0; i < classes_ * kFrames; i += kWidth) {
      std::array<Vec, kWidth> rows;
      for (Index j = 0; j < kWidth; ++j) rows[j] = posterior[i + j] * saliency[(i + j) % kFrames];
      lane_sums(rows.data()).store_unaligned(&sums[i]);
    }
    for (Index k = 0; k < classes_; ++k) {
      float* activity = &activity_[(lanes.tile * classes_ + k) * stride_ + first];
      const float kept = lanes.first == 0 ? 0.F : 1.F;
      for (Index c = 0; c < kFrames; ++c) activity[c] = kept * activity[c] + sums[k * kFrames + c];
    }
  }

  // alpha[k, t] ~ activity_mask[k, t] (pseudo_count + sum over tiles of share activity[k, t])
  void update_weights(Index first) {
    const auto& rule = problem_.weights;
    const Index size = classes_ * kSpan;
    std::vector<float> pooled(bands_ * size);  // (band, class, frame)
    for (Index tile = 0; tile < tiles_; ++tile) {
      for (Index k = 0; k < classes_; ++k) {
        const float* activity = &activity_[(tile * classes_ + k) * stride_ + first];
        float* sums = &pooled[*rule.band.at(tile) * size + k * kSpan];
        for (Index c = 0; c < kSpan; ++c) sums[c] += activity[c];
      }
    }
    for (Index band = 0; band < bands_; ++band) {
      std::array<float, kMaxClasses * kSpan> weights;
      std::fill_n(weights.begin(), size, rule.pseudo_count + 1e-10F);
      for (Index other = 0; other < bands_; ++other) {
        const float share = *rule.share.at(band, other);
        if (share == 0) continue;
        for (Index i = 0; i < size; ++i) weights[i] += share * pooled[other * size + i];
      }
      std::array<float, kSpan> total;
      total.fill(kTiny);
      for (Index k = 0; k < classes_; ++k) {
        for (Index c = 0; rule.activity_mask && c < std::min(kSpan, frames_ - first); ++c) {
          weights[k * kSpan + c] *= *rule.activity_mask.at(k, first + c);
        }
        for (Index c = 0; c < kSpan; ++c) total[c] += weights[k * kSpan + c];
      }
      for (Index k = 0; k < classes_; ++k) {
        float* row = &weights_[(band * classes_ + k) * stride_ + first];
        for (Index c = 0; c < kSpan; ++c) row[c] = weights[k * kSpan + c] / total[c];
      }
    }
  }

  Channels m_;
  const MixtureProblem& problem_;
  Index tiles_;
  Index frames_;
  Index classes_;
  Index bands_;
  Index stride_;
  std::vector<float> weights_;   // (band, class, stride)
  std::vector<float> activity_;  // (tile, class, stride)
};

template <template <class> class Density>
void fit_mixture(const MixtureProblem& problem, Team& team) {
  with_channels(problem.observations.shape[2] / 2,
                [&](auto m) { MixtureEm<Density, decltype(m)>(m, problem).run(team); });
}

}  // namespace UNBABBLE_ISA
}  // namespace unbabble
