// Run-time choice of instruction set.
//
// A kernel is declared as `template <Isa> void name(...)`. Its source is compiled once per set and
// defines the specialisation `name<kIsa>`; callers reach it through UNBABBLE_DISPATCH.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace unbabble {

enum class Isa : std::uint8_t { baseline, avx2, avx512 };

// Names of the sets that are built and that this CPU runs, narrowest first. The last is active at
// start.
std::vector<std::string> supported_isas();
void select_isa(const std::string& name);
Isa active_isa();

}  // namespace unbabble

#ifdef UNBABBLE_X86  // UNBABBLE_WIDEST is the widest set that is built
#define UNBABBLE_DISPATCH(kernel)                             \
  (active_isa() == Isa::avx512 ? kernel<Isa::UNBABBLE_WIDEST> \
   : active_isa() == Isa::avx2 ? kernel<Isa::avx2>            \
                               : kernel<Isa::baseline>)
#else
#define UNBABBLE_DISPATCH(kernel) kernel<Isa::baseline>
#endif
