#include "mixture/em.h"

namespace unbabble {
namespace {

constexpr float kLoading = 1e-4F;

XSIMD_INLINE Vec floored(Vec quadratic_form) { return xsimd::max(quadratic_form, Vec(1e-25F)); }

template <class Channels>
XSIMD_INLINE Vec power(Vec base, Channels exponent) {
  Vec result = exponent % 2 != 0 ? base : 1.F;
  for (Index rest = exponent / 2; rest > 0; rest /= 2) {
    base *= base;
    if (rest % 2 != 0) result *= base;
  }
  return result;
}

template <class Channels>
class AngularGaussian {
 public:
  static constexpr bool kAligns = false;

  AngularGaussian(Channels m, const MixtureProblem& problem)
      : m_(m), classes_(problem.scatter.shape[1]) {}

  // A = B^-1 with B scaled to determinant 1, which leaves the density q^-M.
  void prepare(Index /*k*/, Vec* h) const {
    // Large ones are a small part of the work, and slow to compile for each size.
    const std::conditional_t<(kCapacity<Channels> > 6), Index, Channels> m = m_;
    normalise(m, h, kLoading);
    factorise(m, h);
    const Vec root = xsimd::exp(log_determinant(m, h) / static_cast<float>(m));
    invert_factors(m, h);
    scale(m, h, root);
  }

  // p = q^-M, relative to the likeliest class, and u = 1 / q.
  void likelihoods(const Vec* q, Vec* p, Vec* u) const {
    std::array<Vec, kFrames> least;
    least.fill(1e30F);
    for (Index k = 0; k < classes_; ++k) {
      for (Index c = 0; c < kFrames; ++c) {
        least[c] = xsimd::min(least[c], floored(q[k * kFrames + c]));
      }
    }
    for (Index k = 0; k < classes_; ++k) {
      for (Index c = 0; c < kFrames; ++c) {
        u[k * kFrames + c] = 1.F / floored(q[k * kFrames + c]);
        p[k * kFrames + c] = power(least[c] * u[k * kFrames + c], m_);
      }
    }
  }

  void finish(Vec* h) const { normalise(m_, h, 0.F); }

 private:
  static constexpr Index kFrames = kChunk<Channels>;
  Channels m_;
  Index classes_;
};

}  // namespace

template <>
void fit_angular_gaussian<kIsa>(const MixtureProblem& problem, Team& team) {
  fit_mixture<AngularGaussian>(problem, team);
}

}  // namespace unbabble
