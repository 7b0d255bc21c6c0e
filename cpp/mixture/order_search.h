// Reordering the classes of each bin, so that they follow the weights that the bins share.
#pragma once

#include <numbers>

#include "infra/assignment.h"
#include "mixture/weights.h"

namespace unbabble {
inline namespace UNBABBLE_ISA {

// Slot j of each lane takes the class that order[j] holds in that lane.
using LaneOrder = std::array<Vec, kMaxClasses>;

inline LaneOrder identity_order() {
  LaneOrder order;
  for (Index j = 0; j < kMaxClasses; ++j) order[j] = static_cast<float>(j);
  return order;
}

// The optimal assignment of every lane. score[k * stride + j] is the gain of class k in slot j.
inline LaneOrder best_orders(const Vec* score, Index classes, Index stride) {
  // Most lanes are in order already, and show it by a diagonal that leads each row.
  Vec excess(0.F);
  for (Index k = 0; k < classes; ++k) {
    for (Index j = 0; j < classes; ++j) {
      excess = xsimd::max(excess, score[k * stride + j] - score[k * stride + k]);
    }
  }
  LaneOrder order = identity_order();
  for (Index lane = 0; lane < kWidth; ++lane) {
    if (!(excess.get(lane) > 0)) continue;
    std::array<float, kMaxClasses * kMaxClasses> gains;
    std::array<int, kMaxClasses> best;
    for (Index k = 0; k < classes; ++k) {
      for (Index j = 0; j < classes; ++j) gains[k * classes + j] = score[k * stride + j].get(lane);
    }
    best_assignment(gains.data(), classes, best.data());
    const auto here = Vec::batch_bool_type::from_mask(std::uint64_t{1} << lane);
    for (Index j = 0; j < classes; ++j) {
      order[j] = xsimd::select(here, Vec(static_cast<float>(best[j])), order[j]);
    }
  }
  return order;
}

// Reorders the rows of `values` (classes x columns, contiguous).
inline void permute(const LaneOrder& order, Index classes, Index columns, Vec* values) {
  const Buffer old(values, values + classes * columns);
  for (Index j = 0; j < classes; ++j) {
    for (Index k = 0; k < classes; ++k) {
      const auto moves = order[j] == static_cast<float>(k);
      if (k == j || !xsimd::any(moves)) continue;
      for (Index d = 0; d < columns; ++d) {
        Vec& slot = values[j * columns + d];
        slot = xsimd::select(moves, old[k * columns + d], slot);
      }
    }
  }
}

// A product of any number of positive factors, which is far quicker than a sum of logarithms.
class LongProduct {
 public:
  // The factor must be a normal number.
  void multiply(Vec factor) {
    const Whole bits = xsimd::bitwise_cast<std::int32_t>(mantissa_ * factor);
    exponent_ += bits >> 23;
    mantissa_ = xsimd::bitwise_cast<float>((bits & 0x7FFFFF) | 0x3F800000);
  }
  // The logarithm of the ratio to a product of as many factors.
  [[nodiscard]] Vec log_over(const LongProduct& other) const {
    return xsimd::log(mantissa_ / other.mantissa_) +
           xsimd::to_float(exponent_ - other.exponent_) * std::numbers::ln2_v<float>;
  }

 private:
  using Whole = xsimd::batch<std::int32_t>;
  Vec mantissa_{1.F};
  Whole exponent_{0};
};

// Finds the class order of each lane that maximises the sum over frames of log sum_j alpha_j p_j.
// A few classes have every order tried. For more, the sum is taken to first order about equal
// weights, which makes it an assignment problem.
template <Index Frames>
class OrderSearch {
 public:
  explicit OrderSearch(Index classes) : classes_(classes) {
    Order order{0, 1, 2, 3};
    for (bool more = classes <= kMostEnumerated; more;) {
      orders_.push_back(order);
      more = std::ranges::next_permutation(order.begin(), order.begin() + classes).found;
    }
    score_ = zeros(orders_.empty() ? classes * classes : 0);
    products_.resize(orders_.size());
  }

  void observe(Index first, const Vec* likelihood, BandWeights weights) {
    if (orders_.empty()) return add_gains(first, likelihood, weights);
    for (Index i = 0; i < std::ssize(orders_); ++i) {
      std::array<Vec, Frames> density;
      density.fill(1e-9F);
      for (Index j = 0; j < classes_; ++j) {
        const Vec* row = likelihood + orders_[i][j] * Frames;
        for (Index c = 0; c < Frames; ++c) {
          density[c] = xsimd::fma(row[c], Vec(weights(j, first + c)), density[c]);
        }
      }
      for (Index c = 0; c < Frames; c += 4) {  // four factors cannot underflow
        products_[i].multiply(density[c] * density[c + 1] * (density[c + 2] * density[c + 3]));
      }
    }
  }

  [[nodiscard]] LaneOrder best() const {
    if (orders_.empty()) return best_orders(score_.data(), classes_, classes_);
    LaneOrder order = identity_order();
    Vec most = Vec(1e-3F);  // rounding alone must not reorder a bin
    for (Index i = 1; i < std::ssize(orders_); ++i) {
      const Vec gain = products_[i].log_over(products_[0]);
      const auto better = gain > most;
      most = xsimd::max(most, gain);
      for (Index j = 0; j < classes_; ++j) {
        order[j] = xsimd::select(better, Vec(static_cast<float>(orders_[i][j])), order[j]);
      }
    }
    return order;
  }

 private:
  void add_gains(Index first, const Vec* likelihood, BandWeights weights) {
    for (Index c = 0; c < Frames; ++c) {
      Vec total(0.F);
      for (Index k = 0; k < classes_; ++k) total += likelihood[k * Frames + c];
      for (Index k = 0; k < classes_; ++k) {
        const Vec share = likelihood[k * Frames + c] / total;
        for (Index j = 0; j < classes_; ++j)
          score_[k * classes_ + j] += share * weights(j, first + c);
      }
    }
  }

  static constexpr Index kMostEnumerated = 4;
  using Order = std::array<Index, kMostEnumerated>;
  Index classes_;
  std::vector<Order> orders_;
  std::vector<LongProduct> products_;  // of each order's densities
  Buffer score_;                       // (class, slot), when orders are not enumerated
};

}  // namespace UNBABBLE_ISA
}  // namespace unbabble
