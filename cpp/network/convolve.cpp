#include "network/convolve.h"

#include "simd/vec.h"

namespace unbabble {
namespace {

// The sums of kRows rows by one strip of outputs fill the registers.
constexpr Index kRows = kIsa == Isa::baseline ? 4 : 6;
constexpr Index kStripWidth = 2 * kWidth;

using Strip = std::array<Vec, 2>;
template <std::size_t Rows, std::size_t Columns>
using Table = std::array<std::array<float, Columns>, Rows>;

// Winograd's minimal filter F(4, 3): a group of four steps takes six products, and not twelve.
// They are of mixed inputs and mixed taps, and are mixed again to give the outputs.
constexpr Index kGroup = 4;
constexpr Index kProducts = 6;
constexpr Table<kProducts, kProducts> kOfInputs{{{4, 0, -5, 0, 1, 0},
                                                 {0, -4, -4, 1, 1, 0},
                                                 {0, 4, -4, -1, 1, 0},
                                                 {0, -2, -1, 2, 1, 0},
                                                 {0, 2, -1, -2, 1, 0},
                                                 {0, 4, 0, -5, 0, 1}}};
constexpr Table<kProducts, 3> kOfTaps{{{1.F / 4, 0, 0},
                                       {-1.F / 6, -1.F / 6, -1.F / 6},
                                       {-1.F / 6, 1.F / 6, -1.F / 6},
                                       {1.F / 24, 1.F / 12, 1.F / 6},
                                       {1.F / 24, -1.F / 12, 1.F / 6},
                                       {0, 0, 1}}};
constexpr Table<kGroup, kProducts> kOfProducts{
    {{1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}}};

// Calls take(i, the sum over j of table[i][j] get(j)).
template <std::size_t Rows, std::size_t Columns, class Get, class Take>
XSIMD_INLINE void mix(const Table<Rows, Columns>& table, const Get& get, const Take& take) {
  std::array<Strip, Columns> from;
  for (std::size_t j = 0; j < Columns; ++j) from[j] = get(j);
  UNBABBLE_UNROLLED_8
  for (std::size_t i = 0; i < Rows; ++i) {
    Strip sum{Vec(0.F), Vec(0.F)};
    for (std::size_t j = 0; j < Columns; ++j) {
      if (table[i][j] == 0) continue;
      const Vec factor(table[i][j]);
      sum = {xsimd::fma(factor, from[j][0], sum[0]), xsimd::fma(factor, from[j][1], sum[1])};
    }
    take(i, sum);
  }
}

// Lanes past `count` are zero.
XSIMD_INLINE Strip load_strip(const float* from, Index count) {
  std::array<float, kStripWidth> part;
  if (count < kStripWidth) {
    part.fill(0.F);
    std::copy_n(from, count, part.begin());
    from = part.data();
  }
  return {Vec::load_unaligned(from), Vec::load_unaligned(from + kWidth)};
}

XSIMD_INLINE void store_strip(const Strip& strip, float* to, Index count) {
  std::array<float, kStripWidth> part;
  float* whole = count < kStripWidth ? part.data() : to;
  strip[0].store_unaligned(whole);
  strip[1].store_unaligned(whole + kWidth);
  if (count < kStripWidth) std::copy_n(part.begin(), count, to);
}

// out[r] = row(r) weights, for kRows rows.
template <class Row>
XSIMD_INLINE void multiply_strip(const Row& row, const Strip* weights, Index inputs, Strip* out) {
  std::array<const float*, kRows> rows{};
  std::array<Strip, kRows> sums;
  for (Index r = 0; r < kRows; ++r) {
    rows[r] = row(r);
    sums[r] = {Vec(0.F), Vec(0.F)};
  }
  UNBABBLE_UNROLLED_4
  for (Index i = 0; i < inputs; ++i) {
    for (Index r = 0; r < kRows; ++r) {
      const Vec value(rows[r][i]);
      sums[r][0] = xsimd::fma(value, weights[i][0], sums[r][0]);
      sums[r][1] = xsimd::fma(value, weights[i][1], sums[r][1]);
    }
  }
  for (Index r = 0; r < kRows; ++r) out[r] = sums[r];
}

// What follows the sums, for the strip of outputs from `column`.
auto finisher(View<const float, 2> x, const Convolution& layer, View<float, 2> y, Index column) {
  const Index count = y.shape[1] - column;
  const Strip bias = load_strip(layer.bias.at(column), count);
  return [=, rectify = layer.rectify, residual = layer.residual](Index t, Strip out) {
    if (t >= y.shape[0]) return;
    out = {out[0] + bias[0], out[1] + bias[1]};
    if (rectify) out = {xsimd::max(out[0], Vec(0.F)), xsimd::max(out[1], Vec(0.F))};
    if (residual) {
      const Strip input = load_strip(x.at(t, column), count);
      out = {out[0] + input[0], out[1] + input[1]};
    }
    store_strip(out, y.at(t, column), count);
  };
}

void with_one_tap(View<const float, 2> x, const Convolution& layer, View<float, 2> y, Team& team) {
  constexpr Index kSteps = 32 * kRows;  // in a task
  const Index steps = x.shape[0];
  const Index inputs = x.shape[1];
  const Index strips = ceil_div(y.shape[1], kStripWidth);
  team.run(ceil_div(steps, kSteps) * strips, [&](Index task) {
    const Index begin = task / strips * kSteps;
    const Index column = task % strips * kStripWidth;
    const auto finish = finisher(x, layer, y, column);
    std::vector<Strip> weights(static_cast<std::size_t>(inputs));
    for (Index i = 0; i < inputs; ++i) {
      weights[i] = load_strip(layer.weights.at(0, i, column), y.shape[1] - column);
    }
    for (Index t = begin; t < std::min(begin + kSteps, steps); t += kRows) {
      std::array<Strip, kRows> sums;
      const auto row = [&](Index r) { return x.at(std::min(t + r, steps - 1)); };
      multiply_strip(row, weights.data(), inputs, sums.data());
      for (Index r = 0; r < kRows; ++r) finish(t + r, sums[r]);
    }
  });
}

// The steps of a group are a dilation apart. Groups are taken in bunches.
class ThreeTaps {
 public:
  ThreeTaps(View<const float, 2> x, const Convolution& layer, View<float, 2> y)
      : x_(x),
        layer_(layer),
        y_(y),
        inputs_(x.shape[1]),
        width_(ceil_div(inputs_, kStripWidth)),
        strips_(ceil_div(y.shape[1], kStripWidth)),
        outside_(inputs_),
        weights_(strips_ * kProducts * inputs_) {}

  void run(Team& team) {
    constexpr Index kGroups = 8 * kBunch;  // in a task
    const Index span = kGroup * layer_.dilation;
    const Index groups =
        x_.shape[0] / span * layer_.dilation + std::min(x_.shape[0] % span, layer_.dilation);
    for (Index strip = 0; strip < strips_; ++strip) mix_taps(strip);
    team.run(ceil_div(groups, kGroups), [&](Index task) {
      std::vector<Strip> mixed(kProducts * kBunch * width_);
      for (Index first = task * kGroups; first < std::min((task + 1) * kGroups, groups);) {
        Starts starts{};
        for (Index& start : starts) {
          start = first / layer_.dilation * span + first % layer_.dilation;
          ++first;
        }
        mix_inputs(starts, mixed.data());
        for (Index strip = 0; strip < strips_; ++strip) write(starts, mixed.data(), strip);
      }
    });
  }

 private:
  static constexpr Index kBunch = 2 * kRows;
  using Starts = std::array<Index, kBunch>;  // the first step of each group

  Strip* weights(Index strip, Index product) {
    return &weights_[(strip * kProducts + product) * inputs_];
  }

  void mix_taps(Index strip) {
    const Index column = strip * kStripWidth;
    for (Index i = 0; i < inputs_; ++i) {
      mix(
          kOfTaps,
          [&](Index tap) {
            return load_strip(layer_.weights.at(tap, i, column), y_.shape[1] - column);
          },
          [&](Index product, const Strip& sum) { weights(strip, product)[i] = sum; });
    }
  }

  // mixed is (product, group, input).
  void mix_inputs(const Starts& starts, Strip* mixed) const {
    const Index inputs = inputs_;
    const Index width = width_;
    for (Index g = 0; g < kBunch; ++g) {
      std::array<const float*, kProducts> rows{};
      for (Index j = 0; j < kProducts; ++j) {
        const Index t = starts[g] + (j - 1) * layer_.dilation;
        rows[j] = t >= 0 && t < x_.shape[0] ? x_.at(t) : outside_.data();
      }
      for (Index i = 0, at = 0; i < width; ++i, at += kStripWidth) {
        mix(
            kOfInputs, [&](Index j) { return load_strip(rows[j] + at, inputs - at); },
            [&](Index product, const Strip& sum) {
              mixed[(product * kBunch + g) * width + i] = sum;
            });
      }
    }
  }

  void write(const Starts& starts, const Strip* mixed, Index strip) {
    std::array<std::array<Strip, kBunch>, kProducts> products;
    UNBABBLE_ROLLED
    for (Index first = 0; first < kProducts * kBunch; first += kRows) {
      const auto row = [&](Index r) {
        return reinterpret_cast<const float*>(mixed + (first + r) * width_);
      };
      const Index product = first / kBunch;
      multiply_strip(row, weights(strip, product), inputs_, &products[product][first % kBunch]);
    }
    const auto finish = finisher(x_, layer_, y_, strip * kStripWidth);
    const Index dilation = layer_.dilation;
    UNBABBLE_ROLLED
    for (Index g = 0; g < kBunch; ++g) {
      mix(
          kOfProducts, [&](Index product) { return products[product][g]; },
          [&](Index j, const Strip& sum) { finish(starts[g] + j * dilation, sum); });
    }
  }

  View<const float, 2> x_;
  const Convolution& layer_;
  View<float, 2> y_;
  Index inputs_;
  Index width_;  // of the inputs, in strips
  Index strips_;
  std::vector<float> outside_;
  std::vector<Strip> weights_;  // (strip, product, input)
};

}  // namespace

template <>
void convolve<kIsa>(View<const float, 2> x, const Convolution& layer, View<float, 2> y,
                    Team& team) {
  if (layer.weights.shape[0] == 1) {
    with_one_tap(x, layer, y, team);
  } else {
    ThreeTaps(x, layer, y).run(team);
  }
}

}  // namespace unbabble
