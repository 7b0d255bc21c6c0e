#include "wpe/wpe.h"

#include "simd/hermitian.h"

namespace unbabble {
inline namespace UNBABBLE_ISA {

// The size of p, where the small matrices' code expects a number of channels.
struct Predictors {
  Index count;
  operator Index() const { return count; }
};
template <>
inline constexpr Index kCapacity<Predictors> = kMaxPredictors;

}  // namespace UNBABBLE_ISA

namespace {

constexpr Index kPanel = kMostRows;  // rows of the sums that are made at once
constexpr Index kFrames = 64;        // and their frames, which stay in the first-level cache

// Gauss's three real products for a conj(b): those of the real parts, of the imaginary parts, and
// of Re a + Im a with Re b - Im b.
constexpr Index kPlanes = 3;
using Planes = std::array<Buffer, kPlanes>;

// One vector of bins. The sums and the filter are real matrix products over the planes.
class Prediction {
 public:
  Prediction(const WpeProblem& problem, Lanes lanes)
      : problem_(problem),
        lanes_(lanes),
        frames_(problem.x.shape[1]),
        outputs_(problem.x.shape[2]),
        step_(problem.y.shape[2] / 2),
        size_(problem.taps * step_),
        rows_(size_ + outputs_ / 2),
        error_(zeros(frames_ * padded(outputs_))),
        sounding_(frames_),
        weights_(frames_) {
    for (Buffer& plane : past_) plane = zeros(frames_ * step_ + size_ + kColumns);
    const Index lag = problem.delay + problem.taps - 1;
    for (Index t = 0; t < frames_ - problem.delay; ++t) {
      for (Index i = 0, at = (t + lag) * step_; i < step_; ++i, ++at) {
        const auto [re, im] = lanes.load_complex(problem.y, t, i);
        past_[0][at] = re;
        past_[1][at] = im;
        past_[2][at] = re - im;
      }
    }
    for (Index t = 0; t < frames_; ++t) {
      lanes.load_row(problem.x, t, error(t));
      sounding_[t] = xsimd::select(power(t) > 0.F, Vec(1.F), Vec(0.F));
    }
    for (Index first = 0; first < rows_; first += kPanel) {
      for (Buffer& plane : sums_.emplace_back()) plane = zeros(kPanel * width(first));
    }
  }

  void weigh() {
    Vec total(0.F);
    Vec count(0.F);
    for (Index t = 0; t < frames_; ++t) {
      weights_[t] = power(t);
      total += weights_[t] * sounding_[t];
      count += sounding_[t];
    }
    const Vec scale = count / xsimd::max(total, Vec(1e-25F));
    for (Index t = 0; t < frames_; ++t) {
      weights_[t] = sounding_[t] / xsimd::fma(weights_[t], scale, Vec(problem_.floor));
    }
  }

  // The weighted products of p, and then of d, with p. Those above the diagonal are left out.
  void sum() {
    for (Planes& panel : sums_) {
      for (Buffer& plane : panel) std::fill(plane.begin(), plane.end(), 0.F);
    }
    std::array<Vec, kPanel * kFrames> weighted;
    for (Index start = 0; start < frames_; start += kFrames) {
      const Index count = std::min(kFrames, frames_ - start);
      for (Index plane = 0; plane < kPlanes; ++plane) {
        for (Index first = 0; first < rows_; first += kPanel) {
          const Index rows = std::min(kPanel, rows_ - first);
          for (Index i = 0; i < rows; ++i) weigh_row(first + i, plane, start, count, &weighted[i]);
          multiply<true>({weighted.data(), 1, kPanel}, {&past_[plane][start * step_], step_, 1},
                         rows, count, width(first), sums_[first / kPanel][plane].data());
        }
      }
    }
  }

  // Solves for the step of G, and takes what that predicts from d.
  void subtract() {
    const Predictors n{size_};
    Buffer factors(n * n);
    for (Index i = 0; i < n; ++i) {
      factors[i * n + i] = product(i, i).re;
      for (Index j = 0; j < i; ++j) set_below(n, factors.data(), i, j, product(i, j));
    }
    const Vec level = trace(n, factors.data()) / static_cast<float>(n.count);
    for (Index i = 0; i < n; ++i) {
      factors[i * n + i] += (factors[i * n + i] + level) * (problem_.loading / 2) + kTiny;
    }
    factorise(n, factors.data());

    const Index columns = padded(outputs_);
    Buffer of_real = zeros(size_ * columns);
    Buffer of_imaginary = of_real;
    std::vector<Complex> g(n);  // the conjugate of a row of the step
    for (Index output = 0; output < outputs_ / 2; ++output) {
      for (Index j = 0; j < n; ++j) g[j] = product(n + output, j).conj();
      solve(n, factors.data(), g.data());
      for (Index j = 0; j < n; ++j) {
        const Index at = j * columns + 2 * output;
        of_real[at] = of_imaginary[at + 1] = -g[j].re;
        of_real[at + 1] = g[j].im;
        of_imaginary[at] = -g[j].im;
      }
    }
    multiply<true>({past_[0].data(), step_, 1}, {of_real.data(), columns, 1}, frames_, size_,
                   columns, error_.data());
    multiply<true>({past_[1].data(), step_, 1}, {of_imaginary.data(), columns, 1}, frames_, size_,
                   columns, error_.data());
  }

  void store(Tiles out) {
    for (Index t = 0; t < frames_; ++t) {
      for (Index i = 0; i < outputs_; ++i) lanes_.store(out, t, i, error(t)[i] * sounding_[t]);
    }
  }

 private:
  Vec* error(Index t) { return &error_[t * padded(outputs_)]; }

  struct Signal {
    const Vec* re;
    const Vec* im;
    Index step;  // from one frame to the next
  };

  // Entry i of p, and then of d.
  [[nodiscard]] Signal signal(Index i) const {
    if (i < size_) return {&past_[0][i], &past_[1][i], step_};
    return {&error_[2 * (i - size_)], &error_[2 * (i - size_) + 1], padded(outputs_)};
  }

  // One plane of that entry times the weights, for `count` frames, kPanel apart.
  void weigh_row(Index i, Index plane, Index start, Index count, Vec* out) const {
    const auto [re, im, step] = signal(i);
    const Vec* weights = weights_.data();
    const Vec* part = plane == 1 ? im : re;
    for (Index t = start; t < start + count; ++t, out += kPanel) {
      *out = (plane == 2 ? re[t * step] + im[t * step] : part[t * step]) * weights[t];
    }
  }

  Vec power(Index t) {
    Vec total(0.F);
    for (Index i = 0; i < outputs_; ++i) total = xsimd::fma(error(t)[i], error(t)[i], total);
    return total;
  }

  [[nodiscard]] Index width(Index first) const { return padded(std::min(first + kPanel, size_)); }

  // The sum of a[i] conj(p[j]), where a is p and then d.
  [[nodiscard]] Complex product(Index i, Index j) const {
    const Index at = i % kPanel * width(i - i % kPanel) + j;
    const auto& [real, imaginary, mixed] = sums_[i / kPanel];
    return {real[at] + imaginary[at], mixed[at] - real[at] + imaginary[at]};
  }

  const WpeProblem& problem_;
  Lanes lanes_;
  Index frames_;
  Index outputs_;
  Index step_;
  Index size_;
  Index rows_;
  Planes past_;  // y, delayed so that p[t] is the size_ numbers from t * step_
  Buffer error_;
  Buffer sounding_;
  Buffer weights_;
  std::vector<Planes> sums_;
};

}  // namespace

template <>
void wpe<kIsa>(const WpeProblem& problem, Tiles out, Team& team) {
  // A task is one vector, since short frames have too few tiles to share out evenly.
  team.run(problem.x.shape[0] * kTile / kWidth, [&](Index task) {
    const Lanes lanes{task * kWidth / kTile, task * kWidth % kTile};
    Prediction prediction(problem, lanes);
    for (int iteration = 0; iteration < problem.iterations; ++iteration) {
      prediction.weigh();
      prediction.sum();
      prediction.subtract();
    }
    prediction.store(out);
  });
}

}  // namespace unbabble
