// The EM loop that all directional mixtures share. For class k, bin f and frame t:
//
//   E step   q = z^H A[k, f] z                                    quadratic form
//            gamma = alpha[k, t] p(q) / (its sum over classes)    posterior
//   M step   scatter[k, f] = sum over t of gamma u(q) z z^H
//            alpha[k, t] ~ sum over f of saliency gamma           weight
//
// A Density is built from (m, problem) for one vector of bins, and provides:
//   prepare(k, h)          turns class k's scatter, in place, into A
//   likelihoods(q, p, u)   p, at most 1 and up to a factor common to the classes, and u
//   finish(h)              scales a new scatter
//   kAligns                whether the classes of a bin can be reordered
#pragma once

#include <optional>

#include "mixture/mixture.h"
#include "mixture/order_search.h"
#include "mixture/weights.h"
#include "simd/hermitian.h"

namespace unbabble {
inline namespace UNBABBLE_ISA {

// The likelihoods of one vector of bins, a chunk of frames at a time.
template <template <class> class Density, class Channels>
class Likelihoods {
 public:
  static constexpr Index kFrames = kChunk<Channels>;

  Likelihoods(Channels m, Lanes lanes, const MixtureProblem& problem)
      : density(m, problem),
        features(zeros(kFrames * padded(m * m))),
        m_(m),
        lanes_(lanes),
        observations_(problem.observations),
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
    Chunk<kFrames> quadratic_form;
    chunk_features(m_, lanes_, observations_, first, features.data());
    multiply<false>({forms_.data(), size(), 1}, {features.data(), 1, size()}, classes_, m_ * m_,
                    kFrames, quadratic_form.data());
    density.likelihoods(quadratic_form.data(), values.data(), scatter_factor.data());
    for (Index c = 0; c < kFrames; ++c) {
      present[c] = xsimd::select(trace(m_, &features[c * size()]) > 1e-20F, Vec(1.F), Vec(0.F));
    }
  }

  Density<Channels> density;
  Buffer features;                   // z z^H of each frame
  std::array<Vec, kFrames> present;  // 0 where z is, and otherwise 1
  Chunk<kFrames> values;             // p
  Chunk<kFrames> scatter_factor;     // u

 private:
  [[nodiscard]] Index size() const { return padded(m_ * m_); }

  Channels m_;
  Lanes lanes_;
  ConstTiles observations_;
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
        weights_(problem) {}

  void run(Team& team) {
    const auto& schedule = problem_.schedule;
    for (int iteration = 1; schedule.learn_shapes && iteration <= schedule.iterations;
         ++iteration) {
      const bool align = schedule.align_every > 0 && iteration % schedule.align_every == 0;
      for_lanes(team, tiles_, [&](Lanes lanes) { iterate(lanes, align); });
      weights_.update(team);
    }
    if (problem_.posteriors) for_lanes(team, tiles_, [&](Lanes lanes) { write(lanes); });
    if (!schedule.learn_shapes) fit_weights(problem_, weights_, team);
  }

 private:
  static constexpr Index kFrames = kChunk<Channels>;

  // The E step and the sums of the M step share one pass over the frames.
  void iterate(Lanes lanes, bool align) {
    const Index size = padded(m_ * m_);
    const BandWeights alpha = weights_.of(lanes);
    Likelihoods<Density, Channels> likelihoods(m_, lanes, problem_);
    Buffer scatter = zeros(classes_ * size);
    std::optional<OrderSearch<kFrames>> search;
    if (Density<Channels>::kAligns && align) search.emplace(classes_);

    Chunk<kFrames> gamma;
    for (Index first = 0; first < frames_; first += kFrames) {
      likelihoods.evaluate(first);
      find_posteriors<kFrames>(classes_, alpha, first, likelihoods.values.data(),
                               likelihoods.present.data(), gamma.data());
      weights_.observe<kFrames>(lanes, first, gamma.data());
      for (Index i = 0; i < classes_ * kFrames; ++i) gamma[i] *= likelihoods.scatter_factor[i];
      multiply<true>({gamma.data(), kFrames, 1}, {likelihoods.features.data(), size, 1}, classes_,
                     kFrames, size, scatter.data());
      if (search) search->observe(first, likelihoods.values.data(), alpha);
    }
    for (Index k = 0; k < classes_; ++k) likelihoods.density.finish(&scatter[k * size]);
    if (search) permute(search->best(), classes_, size, scatter.data());
    for (Index k = 0; k < classes_; ++k) lanes.store_row(problem_.scatter, k, &scatter[k * size]);
  }

  // The posteriors, or with fixed shapes the likelihoods, which then need working out only once.
  void write(Lanes lanes) const {
    Likelihoods<Density, Channels> likelihoods(m_, lanes, problem_);
    for (Index first = 0; first < frames_; first += kFrames) {
      likelihoods.evaluate(first);
      Vec* const values = likelihoods.values.data();
      if (problem_.schedule.learn_shapes) {
        find_posteriors<kFrames>(classes_, weights_.of(lanes), first, values,
                                 likelihoods.present.data(), values);
      } else {
        for (Index i = 0; i < classes_ * kFrames; ++i)
          values[i] *= likelihoods.present[i % kFrames];
      }
      store_chunk<kFrames>(lanes, first, values, problem_.posteriors);
    }
  }

  Channels m_;
  const MixtureProblem& problem_;
  Index tiles_;
  Index frames_;
  Index classes_;
  Weights weights_;
};

template <template <class> class Density>
void fit_mixture(const MixtureProblem& problem, Team& team) {
  with_channels(problem.observations.shape[2] / 2,
                [&](auto m) { MixtureEm<Density, decltype(m)>(m, problem).run(team); });
}

}  // namespace UNBABBLE_ISA
}  // namespace unbabble
