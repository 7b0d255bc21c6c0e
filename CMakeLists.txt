cmake_minimum_required(VERSION 3.21)
project(unbabble LANGUAGES CXX)

set(UNBABBLE_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF) # LTO could move AVX code into the baseline.

find_package(Threads REQUIRED)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "import importlib.util as u; print(u.find_spec('pythran').submodule_search_locations[0])"
  OUTPUT_VARIABLE XSIMD_PARENT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

include_directories(cpp)
include_directories(SYSTEM "${XSIMD_PARENT}")
if(NOT MSVC)
  add_compile_options(-Wall -Wextra)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU) # Small matrices stay in registers only when unrolled.
  add_compile_options(--param=max-completely-peeled-insns=3000
                      -Wno-maybe-uninitialized -Wno-uninitialized -Wno-free-nonheap-object) # false alarms
  # These passes slow the build, and the kernels are as quick without them.
  add_compile_options(-fno-unswitch-loops -fno-split-loops -fno-split-paths -fno-ipa-cp-clone
                      -fno-gcse-after-reload -fno-schedule-insns2 -fno-loop-unroll-and-jam
                      -fno-tree-slp-vectorize -fno-tree-partial-pre -fno-predictive-commoning)
endif()
if(UNBABBLE_SANITIZE)
  add_compile_options(-fsanitize=${UNBABBLE_SANITIZE} -fno-sanitize-recover=all -O1 -g1)
  add_compile_definitions(UNBABBLE_MOST_FIXED=2)
  add_link_options(-fsanitize=${UNBABBLE_SANITIZE})
endif()

set(isas baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64"
   AND NOT UNBABBLE_SANITIZE STREQUAL "thread")
  list(APPEND isas avx2)
  if(NOT CMAKE_CROSSCOMPILING AND NOT MSVC) # Unless it is given, the option follows this CPU.
    include(CheckCXXSourceRuns)
    check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"avx512bw\"); }"
                          UNBABBLE_AVX512)
  endif()
  if(UNBABBLE_AVX512 OR NOT DEFINED UNBABBLE_AVX512)
    list(APPEND isas avx512)
  endif()
  list(GET isas -1 widest)
  add_compile_definitions(UNBABBLE_X86 UNBABBLE_WIDEST=${widest})
  if(MSVC)
    set(flags_avx2 /arch:AVX2)
    set(flags_avx512 /arch:AVX512)
  else()
    set(flags_avx2 -march=x86-64-v3)
    set(flags_avx512 -march=x86-64-v4)
  endif()
  # For AVX2, GCC would copy vectors in halves, and the next load of each would stall.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
    list(APPEND flags_avx2 -mmove-max=256 -mstore-max=256)
  endif()
endif()

file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
file(GLOB plain_sources CONFIGURE_DEPENDS cpp/infra/*.cpp)
file(GLOB kernel_sources CONFIGURE_DEPENDS cpp/*/*.cpp)
list(REMOVE_ITEM kernel_sources ${binding_sources} ${plain_sources})

# The bindings are not hot, and most of their compile time is pybind11's, so they are one unit.
pybind11_add_module(_core NO_EXTRAS ${binding_sources} ${plain_sources})
set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(${binding_sources} PROPERTIES UNITY_GROUP bindings)
if(NOT MSVC)
  target_compile_options(_core PRIVATE -O1)
endif()
target_link_libraries(_core PRIVATE Threads::Threads)

# The linker keeps the first copy of each inline function, so the narrowest set must come first.
foreach(isa IN LISTS isas)
  add_library(kernels_${isa} OBJECT ${kernel_sources})
  target_compile_definitions(kernels_${isa} PRIVATE UNBABBLE_ISA=${isa})
  target_compile_options(kernels_${isa} PRIVATE ${flags_${isa}})
  target_precompile_headers(kernels_${isa} PRIVATE cpp/simd/vec.h)
  target_link_libraries(_core PRIVATE kernels_${isa})
endforeach()
if(avx2 IN_LIST isas AND NOT UNBABBLE_SANITIZE) # Few x86 CPUs lack AVX2.
  target_compile_definitions(kernels_baseline PRIVATE UNBABBLE_MOST_FIXED=2)
endif()

install(TARGETS _core DESTINATION unbabble)
