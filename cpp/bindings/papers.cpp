#include "bindings/arrays.h"

namespace unbabble {

void bind_papers(py::module_& /*module*/) {}

}  // namespace unbabble
