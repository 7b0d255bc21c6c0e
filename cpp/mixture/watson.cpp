#include "mixture/watson.h"

#include <numbers>

#include "mixture/em.h"

namespace unbabble {
namespace {

constexpr int kMostSquarings = 18;
constexpr int kNewtonSteps = 3;
constexpr float kLeastSpread = 1e-6F;  // what float32 resolves of 1 - |a^H z|^2

// Replaces a scatter by a a^H, by squaring it until one eigenvalue is left. Returns the spread, the
// mean of 1 - |a^H z|^2, which is 1 minus the leading eigenvalue at trace 1.
template <class Channels>
Vec leading_projector(Channels m, Vec* h) {
  const Index size = m;
  normalise(m, h, 1e-12F);
  scale(m, h, 1.F / trace(m, h));
  const Buffer scatter(h, h + m * m);
  std::vector<Complex> rows(m * m);
  for (int step = 0; step < kMostSquarings; ++step) {
    for (Index i = 0; i < m; ++i) {
      for (Index j = 0; j < m; ++j) rows[i * m + j] = entry(m, h, i, j);
    }
    UNBABBLE_ROLLED
    for (Index i = 0; i < size; ++i) {
      UNBABBLE_ROLLED
      for (Index j = 0; j <= i; ++j) {
        Complex sum = complex_zero();
        for (Index l = 0; l < m; ++l) sum.add_product(rows[i * m + l], rows[l * m + j]);
        h[j * m + i] = sum.im;
        h[i * m + j] = sum.re;
      }
    }
    const Vec purity = trace(m, h);
    scale(m, h, 1.F / purity);
    if (xsimd::all(purity > 0.9998F)) break;  // the other eigenvalues are now under 1e-8
  }
  Vec spread(0.F);  // trace(S) - trace(a a^H S), by rows to limit rounding
  UNBABBLE_ROLLED
  for (Index i = 0; i < size; ++i) {
    Vec row(0.F);
    for (Index j = 0; j < m; ++j) row += (i == j ? 1.F : 2.F) * h[i * m + j] * scatter[i * m + j];
    spread += scatter[i * m + i] - row;
  }
  return spread;
}

// 1F1(1; b; kappa) for b = M, M + 1 and M + 2, from F(b) = 1 + kappa F(b + 1) / b. All terms are
// positive, and there are enough for kappa up to 2 M + 24.
std::array<Vec, 3> kummer(Index m, Vec kappa) {
  std::array<Vec, 3> f{Vec(1.F), Vec(1.F), Vec(1.F)};
  for (Index b = 3 * m + 60; b >= m; --b) {
    f = {xsimd::fma(kappa * (1.F / static_cast<float>(b)), f[0], Vec(1.F)), f[0], f[1]};
  }
  return f;
}

struct Concentration {
  Vec kappa;
  Vec log_peak;  // kappa - log 1F1(1; M; kappa)
};

// The kappa at which u = 1 - |a^H z|^2 has this mean. E u^n = (M - 1) F(M + n) / (M - 1 + n) F(M).
Concentration concentration(Index channels, Vec spread) {
  const auto m = static_cast<float>(channels);
  spread = xsimd::clip(spread, Vec(kLeastSpread), Vec(1 - 1 / m));

  // Past `limit`, u is a gamma variable to within rounding.
  const float limit = 2 * m + 24;
  const Vec large = (m - 1) / spread;
  float log_factorial = 0;
  for (Index i = 2; i < channels; ++i) log_factorial += std::log(static_cast<float>(i));
  const Vec large_peak = (m - 1) * xsimd::log(large) - log_factorial;

  // Below it, Newton's method on 1 / E u, from a closed-form bound that is exact at both ends.
  const Vec target = xsimd::max(spread, Vec((m - 1) / limit));
  const Vec both = target * (1.F - target);
  Vec kappa =
      (m - 1 - m * target) / (2.F * both) * (1.F + xsimd::sqrt(1.F + 4 * (m + 1) / (m - 1) * both));
  for (int step = 0; step < kNewtonSteps; ++step) {
    const auto f = kummer(channels, kappa);
    const Vec mean = (m - 1) / m * f[1] / f[0];
    const Vec variance = (m - 1) / (m + 1) * f[2] / f[0] - mean * mean;
    kappa = xsimd::max(kappa + mean * (mean - target) / (target * variance), Vec(0.F));
  }
  const Vec peak = kappa - xsimd::log(kummer(channels, kappa)[0]);
  const auto is_large = large > limit;
  return {xsimd::select(is_large, large, kappa), xsimd::select(is_large, large_peak, peak)};
}

// 2^x for x up to 0, to 1e-6, and at least e^-40. The general exp would take most of the E step.
XSIMD_INLINE Vec bounded_exp2(Vec x) {
  x = xsimd::max(x, Vec(-40 * std::numbers::log2e_v<float>));
  constexpr float kRounding = 0x1.8p23F;  // a sum with this has the whole part in its last bits
  const Vec shifted = x + kRounding;
  const Vec rest = x - (shifted - kRounding);
  Vec sum(0.00132764719F);
  for (const float term : {0.00967554133F, 0.0555071329F, 0.240221197F, 0.693146967F, 1.F}) {
    sum = xsimd::fma(sum, rest, Vec(term));
  }
  const auto bits = [](Vec value) { return xsimd::bitwise_cast<std::uint32_t>(value); };
  return xsimd::bitwise_cast<float>(bits(sum) + (bits(shifted) << 23));
}

template <class Channels>
class Watson {
 public:
  static constexpr bool kAligns = true;

  Watson(Channels m, const MixtureProblem& problem)
      : m_(m), classes_(problem.scatter.shape[1]), by_mass_(problem.weights.by_mass) {}

  // A = kappa (I - a a^H), so that log W = log_peak - q. All of them are kept in bits.
  void prepare(Index k, Vec* h) {
    const Vec log_mass = by_mass_ ? xsimd::log(trace(m_, h) + kTiny) : Vec(0.F);
    const auto [kappa, log_peak] = concentration(m_, leading_projector(m_, h));
    constexpr float kBits = std::numbers::log2e_v<float>;
    scale(m_, h, -kBits * kappa);
    add_to_diagonal(m_, h, kBits * kappa);
    offset_[k] = kBits * (log_peak + log_mass);
  }

  void likelihoods(const Vec* q, Vec* p, Vec* u) const {
    std::array<Vec, kFrames> most;
    most.fill(-1e30F);
    for (Index k = 0; k < classes_; ++k) {
      for (Index c = 0; c < kFrames; ++c) {
        p[k * kFrames + c] = offset_[k] - q[k * kFrames + c];
        most[c] = xsimd::max(most[c], p[k * kFrames + c]);
      }
    }
    for (Index k = 0; k < classes_; ++k) {
      for (Index c = 0; c < kFrames; ++c) {
        p[k * kFrames + c] = bounded_exp2(p[k * kFrames + c] - most[c]);
        u[k * kFrames + c] = 1.F;
      }
    }
  }

  void finish(Vec* /*h*/) const {}

 private:
  static constexpr Index kFrames = kChunk<Channels>;
  Channels m_;
  Index classes_;
  bool by_mass_;
  std::array<Vec, kMaxClasses> offset_{};
};

template <class Channels>
class NearestOrientation {
 public:
  static constexpr bool kAligns = false;

  NearestOrientation(Channels m, const MixtureProblem& problem)
      : m_(m), classes_(problem.scatter.shape[1]) {}

  // A = a a^H, so that q is the squared cosine of the angle.
  void prepare(Index /*k*/, Vec* h) const { leading_projector(m_, h); }

  void likelihoods(const Vec* q, Vec* p, Vec* u) const {
    for (Index c = 0; c < kFrames; ++c) {
      Vec most = q[c];
      for (Index k = 1; k < classes_; ++k) most = xsimd::max(most, q[k * kFrames + c]);
      for (Index k = 0; k < classes_; ++k) {
        p[k * kFrames + c] = xsimd::select(q[k * kFrames + c] == most, Vec(1.F), Vec(0.F));
        u[k * kFrames + c] = 1.F;
      }
    }
  }

  void finish(Vec* /*h*/) const {}

 private:
  static constexpr Index kFrames = kChunk<Channels>;
  Channels m_;
  Index classes_;
};

}  // namespace

template <>
void fit_watson<kIsa>(const MixtureProblem& problem, Team& team) {
  fit_mixture<Watson>(problem, team);
}

template <>
void fit_binwise_watson<kIsa>(const MixtureProblem& problem, Team& team) {
  MixtureProblem binwise = problem;
  binwise.weights.by_mass = true;
  fit_watson<kIsa>(binwise, team);
}

template <>
void fit_orientations<kIsa>(const MixtureProblem& problem, Team& team) {
  fit_mixture<NearestOrientation>(problem, team);
}

template <>
void watson_parameters<kIsa>(ConstTiles scatter, Tiles orientations, Tiles concentrations,
                             Team& team) {
  const Index m = orientations.shape[2] / 2;
  for_lanes(team, scatter.shape[0], [&](Lanes lanes) {
    Buffer h = zeros(m * m);
    for (Index k = 0; k < scatter.shape[1]; ++k) {
      lanes.load_row(scatter, k, h.data());
      const auto [kappa, log_peak] = concentration(m, leading_projector(m, h.data()));
      lanes.store(concentrations, k, 0, kappa);
      lanes.store(concentrations, k, 1, log_peak);

      // Every column of a a^H is a multiple of a; the longest is the most accurate.
      Column<Index> a{};
      Vec longest(0.F);
      for (Index j = 0; j < m; ++j) {
        const auto longer = h[j * m + j] > longest;
        longest = xsimd::max(longest, h[j * m + j]);
        for (Index i = 0; i < m; ++i) {
          const Complex value = entry(m, h.data(), i, j);
          a[i] = {xsimd::select(longer, value.re, a[i].re),
                  xsimd::select(longer, value.im, a[i].im)};
        }
      }
      Vec energy(kTiny);
      for (Index i = 0; i < m; ++i) energy += a[i].norm();
      const Vec factor = 1.F / xsimd::sqrt(energy);
      for (Index i = 0; i < m; ++i) lanes.store_complex(orientations, k, i, a[i] * factor);
    }
  });
}

}  // namespace unbabble
