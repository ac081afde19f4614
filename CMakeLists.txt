cmake_minimum_required(VERSION 3.18...4.0)
file(STRINGS include/sureops/core.h version REGEX "define SURE_VERSION")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(sureops VERSION ${version} LANGUAGES C)

option(SUREOPS_PYTHON "Build the Python extension" OFF)
option(SUREOPS_TESTS "Build the C tests" OFF)
option(SUREOPS_WERROR "Treat warnings as errors" OFF)
set(SUREOPS_SANITIZE "" CACHE STRING "The value for -fsanitize=, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
find_package(Threads REQUIRED)

# How all of our C is compiled. A fused multiply-add changes which neighbour is nearest, so
# kernels ask for one by name.
add_library(sureops_settings INTERFACE)
target_include_directories(sureops_settings INTERFACE include src)
target_compile_definitions(sureops_settings INTERFACE _GNU_SOURCE)
target_compile_options(
  sureops_settings INTERFACE -ffp-contract=off -fno-math-errno -fno-trapping-math -Wall -Wextra
                             -Wshadow -Wvla $<$<BOOL:${SUREOPS_WERROR}>:-Werror>)
target_link_libraries(sureops_settings INTERFACE Threads::Threads m ${CMAKE_DL_LIBS})
if(SUREOPS_SANITIZE)
  add_compile_options(-fsanitize=${SUREOPS_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${SUREOPS_SANITIZE})
endif()

include(cmake/kernels.cmake)
add_library(sureops_objects OBJECT)
target_link_libraries(sureops_objects PUBLIC sureops_settings)
include(src/core/core.cmake)
set_source_files_properties(src/core/isa.c PROPERTIES
                            COMPILE_DEFINITIONS SURE_BUILT_ISAS=${SURE_BUILT_ISAS}U)
file(GLOB families CONFIGURE_DEPENDS src/ops/*/family.cmake)
foreach(family IN LISTS families)
  include(${family})
endforeach()

add_library(sureops SHARED)
target_link_libraries(sureops PRIVATE sureops_objects)
target_include_directories(sureops INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

if(SUREOPS_PYTHON OR SUREOPS_TESTS)
  include(src/bindings/bindings.cmake)
endif()
if(SUREOPS_PYTHON)
  include(src/python/python.cmake)
endif()
if(SUREOPS_TESTS)
  enable_testing()
  add_subdirectory(tests/c)
endif()
