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
set(kernels ${SURE_CUDA_SOURCES} ${here}/planted.cu ${here}/test_device_code.cu)
set(language -x c++ -Wno-missing-field-initializers -Wno-unknown-pragmas)
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # The C programs that load the library have no runtime for these two checks.
  list(APPEND language -Wno-bitwise-instead-of-logical -fno-sanitize=function,vptr)
endif()
set(flags ${language} -g1 -fno-exceptions -fno-threadsafe-statics -fno-strict-aliasing)
# Without forced inlining, instrumented kernels compile several times faster.
list(APPEND flags -Dalways_inline=unused)
if(SUREOPS_SANITIZE MATCHES "address")
  list(APPEND flags -O0)
else()
  list(APPEND flags -O2 -fsanitize=thread)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    list(APPEND flags --param=tsan-instrument-func-entry-exit=0 --param=tsan-distinguish-volatile=1 -Wno-tsan)
  else()
    list(APPEND flags "-mllvm=-tsan-instrument-func-entry-exit=0" "-mllvm=-tsan-distinguish-volatile")
  endif()
endif()
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "${flags}")
set_source_files_properties(${here}/mirror.cu PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "${language};-O2")
set(shim ${here}/shim/api.cpp ${here}/shim/fibers.cpp ${here}/shim/memory.cpp ${here}/shim/races.cpp)
set_source_files_properties(${shim} PROPERTIES COMPILE_OPTIONS "${language};-O2;-fno-sanitize=all")

add_library(sureops_emulated OBJECT EXCLUDE_FROM_ALL ${SURE_CUDA_SOURCES} ${shim})
target_include_directories(sureops_emulated PUBLIC ${here}/shim)
target_link_libraries(sureops_emulated PUBLIC sureops_settings sureops_archive)

add_library(sureops_shim MODULE EXCLUDE_FROM_ALL ${here}/mirror.cu ${here}/planted.cu)
target_link_libraries(sureops_shim PRIVATE sureops_emulated)
target_link_options(sureops_shim PRIVATE -Wl,--exclude-libs,ALL)

add_executable(test_device_code EXCLUDE_FROM_ALL ${here}/test_device_code.cu)
target_link_libraries(test_device_code PRIVATE sureops_emulated)
