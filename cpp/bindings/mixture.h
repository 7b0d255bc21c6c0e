// The arguments that every directional mixture takes.
#pragma once

#include "bindings/arrays.h"
#include "kernels/mixture.h"

namespace unbabble {

using MixtureKernel = void (*)(const MixtureProblem&, Team&);

// `choose` returns the kernel for the active instruction set.
void define_mixture(py::module_& module, const char* name, MixtureKernel (*choose)());

}  // namespace unbabble
