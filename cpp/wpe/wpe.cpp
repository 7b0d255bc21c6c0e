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

constexpr Index kPanel = 6;    // rows of the sums that are made at once
constexpr Index kFrames = 32;  // and their frames, which stay in the first-level cache

// One vector of bins. Real and imaginary parts are taken as separate real numbers, which makes
// both the sums and the filter real matrix products.
class Prediction {
 public:
  Prediction(const WpeProblem& problem, Lanes lanes)
      : problem_(problem),
        lanes_(lanes),
        frames_(problem.x.shape[1]),
        outputs_(problem.x.shape[2]),
        step_(problem.y.shape[2]),
        size_(problem.taps * step_),
        past_(zeros(frames_ * step_ + size_ + kColumns)),
        error_(zeros(frames_ * padded(outputs_))),
        sounding_(frames_),
        weights_(frames_) {
    const Index lag = problem.delay + problem.taps - 1;
    for (Index t = 0; t < frames_ - problem.delay; ++t) {
      lanes.load_row(problem.y, t, &past_[(t + lag) * step_]);
    }
    for (Index t = 0; t < frames_; ++t) {
      lanes.load_row(problem.x, t, error(t));
      sounding_[t] = xsimd::select(power(t) > 0.F, Vec(1.F), Vec(0.F));
    }
    for (Index first = 0; first < size_ + outputs_; first += kPanel) {
      sums_.push_back(zeros(kPanel * width(first)));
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
    for (Buffer& panel : sums_) std::fill(panel.begin(), panel.end(), 0.F);
    std::array<Vec, kPanel * kFrames> weighted;
    for (Index start = 0; start < frames_; start += kFrames) {
      const Index count = std::min(kFrames, frames_ - start);
      const Strided past{&past_[start * step_], step_, 1};
      for (Index first = 0; first < size_ + outputs_; first += kPanel) {
        const Index rows = std::min(kPanel, size_ + outputs_ - first);
        for (Index t = 0; t < count; ++t) {
          for (Index row = first; row < first + rows; ++row) {
            const Vec value = row < size_ ? past(t, row) : error(start + t)[row - size_];
            weighted[t * kPanel + row - first] = value * weights_[start + t];
          }
        }
        multiply<true>({weighted.data(), 1, kPanel}, past, rows, count, width(first),
                       sums_[first / kPanel].data());
      }
    }
  }

  // Solves for the step of G, and takes what that predicts from d.
  void subtract() {
    const Predictors n{size_ / 2};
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
    Buffer filter = zeros(size_ * columns);
    std::vector<Complex> g(n);  // the conjugate of a row of the step
    for (Index output = 0; output < outputs_ / 2; ++output) {
      for (Index j = 0; j < n; ++j) g[j] = product(n + output, j).conj();
      solve(n, factors.data(), g.data());
      for (Index j = 0; j < n; ++j) {
        Vec* block = &filter[2 * j * columns + 2 * output];
        block[0] = block[columns + 1] = -g[j].re;
        block[1] = g[j].im;
        block[columns] = -g[j].im;
      }
    }
    multiply<true>({past_.data(), step_, 1}, {filter.data(), columns, 1}, frames_, size_, columns,
                   error_.data());
  }

  void store(Tiles out) {
    for (Index t = 0; t < frames_; ++t) {
      for (Index i = 0; i < outputs_; ++i) lanes_.store(out, t, i, error(t)[i] * sounding_[t]);
    }
  }

 private:
  Vec* error(Index t) { return &error_[t * padded(outputs_)]; }

  Vec power(Index t) {
    Vec total(0.F);
    for (Index i = 0; i < outputs_; ++i) total = xsimd::fma(error(t)[i], error(t)[i], total);
    return total;
  }

  [[nodiscard]] Index width(Index first) const { return padded(std::min(first + kPanel, size_)); }

  // The sum of a[i] conj(p[j]), where a is p and then d.
  [[nodiscard]] Complex product(Index i, Index j) const {
    const Index row = 2 * i % kPanel;
    const Index columns = width(2 * i - row);
    const Vec* block = &sums_[2 * i / kPanel][row * columns + 2 * j];
    return {block[0] + block[columns + 1], block[columns] - block[1]};
  }

  const WpeProblem& problem_;
  Lanes lanes_;
  Index frames_;
  Index outputs_;
  Index step_;
  Index size_;
  Buffer past_;  // y, delayed so that p[t] is the size_ numbers from t * step_
  Buffer error_;
  Buffer sounding_;
  Buffer weights_;
  std::vector<Buffer> sums_;
};

}  // namespace

template <>
void wpe<kIsa>(const WpeProblem& problem, Tiles out, Team& team) {
  for_lanes(team, problem.x.shape[0], [&](Lanes lanes) {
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
