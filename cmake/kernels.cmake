# What the .cmake files under src/ call to add their files.

include(${CMAKE_CURRENT_LIST_DIR}/isas.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/intrinsics.cmake)

set(SURE_FLOATS f16 bf16 f32 f64)
set(SURE_REALS u8 i8 i16 i32 i64 ${SURE_FLOATS})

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
  foreach(isa IN LISTS SURE_ISAS)
    string(TOUPPER ${isa} ISA)
    foreach(dtype IN LISTS arg_DTYPES)
      string(TOUPPER ${dtype} DTYPE)
      set(variant ${name}_${dtype}_${isa})
      set(flags ${SURE_FLAGS_${isa}})
      set(intrinsics intrinsics_${isa})
      if(NOT dtype IN_LIST SURE_FLOATS) # Half the build time of -O3, for the rarer dtypes.
        list(APPEND flags "$<$<CONFIG:Release>:-O2;-ftree-vectorize>")
        string(APPEND intrinsics _O2)
      endif()
      set(first_line "")
      set(precompiled "")
      if(isa MATCHES "^avx" AND CMAKE_C_COMPILER_ID STREQUAL "GNU"
         AND CMAKE_BUILD_TYPE STREQUAL "Release")
        sure_precompile_intrinsics(precompiled ${intrinsics} "${flags}")
        set(first_line "#include \"${intrinsics}.h\"")
      endif()
      file(CONFIGURE OUTPUT ${folder}/${variant}.c CONTENT [[
${first_line}
#define SURE_FOR_${ISA}
#define SURE_ELEM_${DTYPE}
#define SURE_ELEM_DTYPE SURE_${DTYPE}
#define SURE_VARIANT_SUFFIX ${dtype}_${isa}
#include "${source}"
]])
      set_source_files_properties(${folder}/${variant}.c PROPERTIES COMPILE_OPTIONS "${flags}"
                                  OBJECT_DEPENDS "${precompiled}")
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
