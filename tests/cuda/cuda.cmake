# Test builds of the CUDA library, each with the mirror. None is built by default.
set(here ${CMAKE_CURRENT_LIST_DIR})

if(TARGET sureops_cuda)
  sure_nvcc_compile(mirror ${here}/mirror.cu)
  sure_nvcc_link(sureops_mirror ${SURE_CUDA_OBJECTS} ${mirror})
  add_dependencies(sureops_mirror sureops_cuda) # Or both would compile the objects at once.
endif()

include(CheckLanguage)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND NOT CMAKE_CROSSCOMPILING)
  check_language(CXX)
endif()
if(NOT CMAKE_CXX_COMPILER)
  return()
endif()
enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_C_COMPILER_LAUNCHER})
endif()
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

# See shim/memory.cpp for the instrumentation.
set(kernels ${SURE_CUDA_SOURCES} ${here}/test_device_code.cu)
set(flags -x c++ -O2 -g1 -fno-exceptions -fno-threadsafe-statics -fno-strict-aliasing
          -Wno-unknown-pragmas)
if(NOT SUREOPS_SANITIZE MATCHES "address")
  list(APPEND flags -fsanitize=thread)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    list(APPEND flags --param=tsan-instrument-func-entry-exit=0 -Wno-tsan)
  else()
    list(APPEND flags "-mllvm;-tsan-instrument-func-entry-exit=0")
  endif()
endif()
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "${flags}")
set_source_files_properties(${here}/mirror.cu PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "-x;c++;-O2")
set(shim ${here}/shim/api.cpp ${here}/shim/fibers.cpp ${here}/shim/memory.cpp)
set_source_files_properties(${shim} PROPERTIES COMPILE_OPTIONS "-fno-sanitize=all")

add_library(sureops_emulated OBJECT EXCLUDE_FROM_ALL ${SURE_CUDA_SOURCES} ${shim})
target_include_directories(sureops_emulated PUBLIC ${here}/shim)
target_compile_options(sureops_emulated PUBLIC -Wno-missing-field-initializers)
target_link_libraries(sureops_emulated PUBLIC sureops_settings sureops_archive)

add_library(sureops_shim MODULE EXCLUDE_FROM_ALL ${here}/mirror.cu)
target_link_libraries(sureops_shim PRIVATE sureops_emulated)
target_link_options(sureops_shim PRIVATE -Wl,--exclude-libs,ALL)

add_executable(test_device_code EXCLUDE_FROM_ALL ${here}/test_device_code.cu)
target_link_libraries(test_device_code PRIVATE sureops_emulated)
