// The extension module. python/unbabble/_core.pyi documents its functions.
#include "bindings/arrays.h"

PYBIND11_MODULE(_core, module) {
  using namespace unbabble;
  module.attr("TILE") = kTile;
  module.attr("MAX_CLASSES") = kMaxClasses;
  module.def("supported_isas", &supported_isas);
  module.def("select_isa", &select_isa);
  bind_dsp(module);
  bind_mixture(module);
  bind_local_gaussian(module);
  bind_onsets(module);
  bind_angles(module);
  bind_permutation(module);
  bind_network(module);
  bind_wpe(module);
}
