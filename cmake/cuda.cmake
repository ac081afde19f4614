# libsureops_cuda.so, from the files given to sure_cuda_sources(). nvcc is run by plain commands:
# CMake's own CUDA support fails to configure whenever the toolkit is newer than CMake.

# The library links what it calls of the C code.
file(GLOB callers CONFIGURE_DEPENDS src/ops/*/*.c src/algo/*.c)
set(tables ${PROJECT_BINARY_DIR}/generated/operator_tables.c)
add_custom_command(
  OUTPUT ${tables}
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=${tables} -P
          ${CMAKE_CURRENT_LIST_DIR}/operator_tables.cmake
  DEPENDS ${callers} ${CMAKE_CURRENT_LIST_DIR}/operator_tables.cmake
  VERBATIM)
add_library(sureops_archive STATIC EXCLUDE_FROM_ALL $<TARGET_OBJECTS:sureops_objects> ${tables})
target_link_libraries(sureops_archive PRIVATE sureops_settings)
get_property(SURE_CUDA_SOURCES GLOBAL PROPERTY SURE_CUDA_SOURCES)

if(CMAKE_CROSSCOMPILING) # nvcc would compile the host's part for this machine.
  if(SUREOPS_CUDA STREQUAL "ON")
    message(FATAL_ERROR "SUREOPS_CUDA is ON, but the CUDA library cannot be cross-compiled")
  endif()
  return()
endif()
if(NOT SUREOPS_CUDA STREQUAL "OFF" OR SUREOPS_TESTS)
  find_program(SUREOPS_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda
               PATH_SUFFIXES bin)
endif()
if(SUREOPS_NVCC)
  include(${CMAKE_CURRENT_LIST_DIR}/architectures.cmake)
endif()
if(NOT architectures)
  if(SUREOPS_CUDA STREQUAL "ON")
    message(FATAL_ERROR "SUREOPS_CUDA is ON, but there is no nvcc of CUDA 11.4 or later")
  endif()
  return()
endif()

foreach(architecture IN LISTS architectures)
  list(APPEND gencode -gencode=arch=compute_${architecture},code=sm_${architecture})
endforeach()
list(GET architectures -1 newest)
list(APPEND gencode -gencode=arch=compute_${newest},code=compute_${newest})
list(JOIN architectures " sm_" built_for)
file(CONFIGURE OUTPUT generated/architectures.h CONTENT
     "#define SURE_ARCHITECTURES \"sm_${built_for} and later GPUs\"\n")

# As on the CPU, a multiply and an add are fused only where a kernel says fma().
set(SURE_NVCC_FLAGS
    -std=c++17 -O3 --extended-lambda --fmad=false -Wno-deprecated-gpu-targets -Xfatbin=-compress-all
    -Xcompiler=-fPIC,-fvisibility=hidden,-ffp-contract=off,-Wall,-Wextra,-Wno-missing-field-initializers
    -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/src -I${PROJECT_BINARY_DIR}/generated
    ${gencode})
if(SUREOPS_WERROR)
  list(APPEND SURE_NVCC_FLAGS -Werror=all-warnings -Xcompiler=-Werror)
endif()

# A toolkit that refuses this machine's C++ compiler must not cost the user the CPU kernels.
if(SUREOPS_CUDA STREQUAL "AUTO")
  file(CONFIGURE OUTPUT generated/trial.cu CONTENT "#include <cmath>\n__global__ void trial() {}\n")
  execute_process(COMMAND ${SUREOPS_NVCC} ${SURE_NVCC_FLAGS} -shared trial.cu -o trial.so
                  WORKING_DIRECTORY ${PROJECT_BINARY_DIR}/generated RESULT_VARIABLE failed
                  OUTPUT_VARIABLE complaint ERROR_VARIABLE complaint)
  if(failed)
    message(WARNING "${SUREOPS_NVCC} does not work, so there will be no GPU kernels:\n${complaint}")
    return()
  endif()
endif()

# Preprocessing shows ccache only the device's half of a file, so it must go by the dependencies.
set(SURE_NVCC_LAUNCHER "")
if(CMAKE_CUDA_COMPILER_LAUNCHER)
  set(SURE_NVCC_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_DEPEND=1 ${CMAKE_CUDA_COMPILER_LAUNCHER})
endif()

# Appends the objects of these sources to the list `result`.
function(sure_nvcc_compile result)
  foreach(source IN LISTS ARGN)
    file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${source})
    string(MAKE_C_IDENTIFIER ${name} object)
    set(object ${PROJECT_BINARY_DIR}/generated/${object}.o)
    add_custom_command(
      OUTPUT ${object}
      COMMAND ${SURE_NVCC_LAUNCHER} ${SUREOPS_NVCC} ${SURE_NVCC_FLAGS} -MD -MF ${object}.d
              -c ${source} -o ${object}
      DEPENDS ${source}
      DEPFILE ${object}.d
      COMMENT "Compiling ${name} for sm_${built_for}"
      VERBATIM)
    list(APPEND ${result} ${object})
  endforeach()
  set(${result} ${${result}} PARENT_SCOPE)
endfunction()

# The CUDA runtime is linked in and hidden, so that it cannot clash with PyTorch's.
function(sure_nvcc_link target)
  set(library ${PROJECT_BINARY_DIR}/lib${target}.so)
  list(TRANSFORM SURE_SYSROOT_LINK_FLAGS PREPEND -Xcompiler= OUTPUT_VARIABLE sysroot)
  add_custom_command(
    OUTPUT ${library}
    COMMAND ${SUREOPS_NVCC} -shared --cudart=static -Wno-deprecated-gpu-targets ${gencode} ${ARGN}
            $<TARGET_FILE:sureops_archive> ${sysroot} -Xlinker=--exclude-libs,ALL,--no-undefined
            -o ${library}
    DEPENDS ${ARGN} sureops_archive
    VERBATIM)
  add_custom_target(${target} DEPENDS ${library})
endfunction()

sure_nvcc_compile(SURE_CUDA_OBJECTS ${SURE_CUDA_SOURCES})
sure_nvcc_link(sureops_cuda ${SURE_CUDA_OBJECTS})
if(NOT SUREOPS_CUDA STREQUAL "OFF")
  add_dependencies(sureops sureops_cuda)
  if(SUREOPS_PYTHON)
    add_dependencies(sureops_python sureops_cuda)
    install(PROGRAMS ${PROJECT_BINARY_DIR}/libsureops_cuda.so DESTINATION sureops COMPONENT python)
  endif()
endif()
