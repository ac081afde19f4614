# What the .cmake files under src/ call to add their files.

set(SURE_FLOATS f16 bf16 f32 f64)
set(SURE_REALS u8 i8 i16 i32 i64 ${SURE_FLOATS})

# In the order of sure_isa_id.
set(SURE_KNOWN_ISAS baseline avx2 avx512 neon)
set(SURE_FLAGS_avx2 -mavx2 -mfma -mf16c -mbmi -mbmi2 -mpopcnt)
set(SURE_FLAGS_avx512 ${SURE_FLAGS_avx2} -mavx512f -mavx512vl -mavx512bw -mavx512dq)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(default_isas baseline avx2 avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(default_isas neon)
else()
  set(default_isas baseline)
endif()
set(SUREOPS_ISAS "${default_isas}" CACHE STRING "Instruction sets to compile kernels for")

set(SURE_BUILT_ISAS 0)
foreach(isa IN LISTS SUREOPS_ISAS)
  list(FIND SURE_KNOWN_ISAS ${isa} bit)
  if(bit LESS 0)
    message(FATAL_ERROR "SUREOPS_ISAS has '${isa}'; the choices are ${SURE_KNOWN_ISAS}")
  endif()
  math(EXPR SURE_BUILT_ISAS "${SURE_BUILT_ISAS} | (1 << ${bit})")
endforeach()

# Files that are compiled once.
function(sure_sources)
  list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
  target_sources(sureops_objects PRIVATE ${ARGN})
endfunction()

# Files for the CUDA library. See cmake/cuda.cmake.
function(sure_cuda_sources)
  list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
  set_property(GLOBAL APPEND PROPERTY SURE_CUDA_SOURCES ${ARGN})
endfunction()

# A file that is compiled for each dtype and instruction set, and defines SURE_VARIANT(name).
# See src/runtime/isa.h.
function(sure_kernels name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" SOURCE DTYPES)
  set(folder ${PROJECT_BINARY_DIR}/variants)
  file(RELATIVE_PATH source ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_LIST_DIR}/${arg_SOURCE})
  foreach(isa IN LISTS SUREOPS_ISAS)
    string(TOUPPER ${isa} ISA)
    foreach(dtype IN LISTS arg_DTYPES)
      string(TOUPPER ${dtype} DTYPE)
      set(variant ${name}_${dtype}_${isa})
      file(CONFIGURE OUTPUT ${folder}/${variant}.c CONTENT [[
#define SURE_FOR_${ISA}
#define SURE_ELEM_${DTYPE}
#define SURE_ELEM_DTYPE SURE_${DTYPE}
#define SURE_VARIANT_SUFFIX ${dtype}_${isa}
#include "${source}"
]])
      set(flags ${SURE_FLAGS_${isa}})
      if(NOT dtype IN_LIST SURE_FLOATS) # Half the build time of -O3, for the rarer dtypes.
        list(APPEND flags "$<$<CONFIG:Release>:-O2;-ftree-vectorize>")
      endif()
      set_source_files_properties(${folder}/${variant}.c PROPERTIES COMPILE_OPTIONS "${flags}")
      target_sources(sureops_objects PRIVATE ${folder}/${variant}.c)
      string(APPEND declarations "extern const sure_${name}_kernels sure_${variant};\n")
      string(APPEND entries "    [SURE_ISA_${ISA}][SURE_${DTYPE}] = &sure_${variant},\n")
    endforeach()
  endforeach()
  file(CONFIGURE OUTPUT ${folder}/${name}.c CONTENT [[
#include "runtime/isa.h"
typedef struct opaque sure_${name}_kernels;
${declarations}
sure_variants sure_${name}_variants = {
${entries}};
]])
  target_sources(sureops_objects PRIVATE ${folder}/${name}.c)
endfunction()
