// Mixtures of directional densities whose weights vary in time and are shared between bins.
#pragma once

#include "infra/isa.h"
#include "infra/team.h"
#include "infra/view.h"

namespace unbabble {

// The weights of each band of tiles, and how they follow the posteriors.
struct MixtureWeights {
  View<float, 3> values;       // (band, class, frame), in and out
  View<const int, 1> band;     // (tile) the band that a tile belongs to
  View<const float, 2> share;  // (band, band) how much row's weights draw on column's posteriors
  View<const float, 2> activity_mask;  // (class, frame) factor on the weights; optional
  float pseudo_count = 0;              // added to each class: phi - 1 of a Dirichlet prior
  bool by_mass = false;  // each bin also weighs its classes by their scatter's trace; Watson only
};

struct MixtureSchedule {
  int iterations = 0;
  int align_every = 0;       // 0: never reorder the classes of a bin, as only Watson mixtures can
  bool learn_shapes = true;  // otherwise only the weights are fitted
};

struct MixtureProblem {
  ConstTiles observations;  // (tile, frame, 2 M); a point that is all zeros counts for nothing
  ConstTiles saliency;      // (tile, frame, 1) each point's part in the weights' update; optional
  Tiles scatter;            // (tile, class, M * M) sufficient statistic of each class, in and out
  MixtureWeights weights;
  MixtureSchedule schedule;
  Tiles posteriors;  // (tile, frame, class) out, from a last E step; optional if shapes are learnt
};

// Complex angular central Gaussian mixture: p(z) is proportional to (z^H B^-1 z)^-M / det B, with
// B the scatter.
template <Isa>
void fit_angular_gaussian(const MixtureProblem& problem, Team& team);

}  // namespace unbabble
