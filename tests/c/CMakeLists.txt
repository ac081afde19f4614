add_custom_command(
  OUTPUT routes.h
  COMMAND ${Python_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/route.py routes.h ${headers}
  DEPENDS route.py ${PROJECT_SOURCE_DIR}/src/bindings/generate.py ${headers})
add_library(harness STATIC harness.c routes.h $<TARGET_OBJECTS:sureops_bindings>)
target_include_directories(harness PUBLIC . ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(harness PUBLIC sureops_settings)
if(SUREOPS_SANITIZE)
  target_compile_definitions(harness PUBLIC SURE_SANITIZED)
endif()

file(GLOB programs CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/*/test_*.c)
if(SUREOPS_SANITIZE MATCHES thread) # It races on purpose.
  list(FILTER programs EXCLUDE REGEX test_refilled_inputs)
endif()
if(SUREOPS_SANITIZE) # Instrumented frames say nothing about the real ones.
  list(FILTER programs EXCLUDE REGEX test_small_stack)
endif()
foreach(program IN LISTS programs)
  get_filename_component(name ${program} NAME_WE)
  add_executable(${name} ${program})
  target_link_libraries(${name} PRIVATE harness trials sureops_objects)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
include(assumed_features.cmake)
