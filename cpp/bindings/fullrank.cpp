#include "bindings/arrays.h"

namespace unbabble {

void bind_fullrank(py::module_& /*module*/) {}

}  // namespace unbabble
