#include "infra/isa.h"

#include <algorithm>
#include <atomic>
#include <stdexcept>
#include <xsimd/config/xsimd_cpuid.hpp>

namespace unbabble {
namespace {

std::atomic<Isa>& active() {
  static std::atomic<Isa> isa{static_cast<Isa>(supported_isas().size() - 1)};
  return isa;
}

}  // namespace

std::vector<std::string> supported_isas() {
  std::vector<std::string> names{"baseline"};
#ifdef UNBABBLE_X86
  const auto cpu = xsimd::available_architectures();
  if (cpu.fma3_avx2) names.emplace_back("avx2");
  if (cpu.fma3_avx2 && cpu.avx512bw && cpu.avx512dq && cpu.avx512cd) names.emplace_back("avx512");
  names.resize(std::min(names.size(), static_cast<std::size_t>(Isa::UNBABBLE_WIDEST) + 1));
#endif
  return names;
}

void select_isa(const std::string& name) {
  const auto names = supported_isas();
  const auto found = std::ranges::find(names, name);
  if (found == names.end())
    throw std::invalid_argument("'" + name + "' was not built, or this CPU lacks it");
  active() = static_cast<Isa>(found - names.begin());
}

Isa active_isa() { return active(); }

}  // namespace unbabble
