# The exported function of each operator. On a GPU a call learns of a bad value as it ends, in the
# cleanup of SURE_BEGIN, which cannot change what a C function returns. So the sure_NAME() of
# src/ops/ is compiled as sure_NAME_body(), and the exported one returns the call's final status.
# This is CMake because a build of the C library needs no Python.
function(sure_generate_entries)
  file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/sureops/*.h)
  list(FILTER headers EXCLUDE REGEX "/core\\.h$")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
  set(bodies "#include \"sureops.h\"\n")
  set(entries "#include \"runtime/context.h\"\n#include \"sureops.h\"\n")
  foreach(header IN LISTS headers)
    file(READ ${header} source)
    string(REGEX REPLACE "[ \n]+" " " source "${source}")
    string(REGEX MATCHALL "SURE_API sure_status sure_[a-z0-9_]+\\( ?sure_context \\*ctx, [^)]*"
           declarations "${source}")
    foreach(declaration IN LISTS declarations)
      string(REGEX MATCH "(sure_[a-z0-9_]+)\\((.*)" ignored "${declaration}")
      set(name ${CMAKE_MATCH_1})
      set(parameters "${CMAKE_MATCH_2}")
      string(REPLACE "[]" "" arguments "${parameters}")
      string(REGEX REPLACE "[^,]*[ *]([A-Za-z0-9_]+)" "\\1" arguments "${arguments}")
      set(body "sure_status ${name}_body(${parameters});\n")
      string(APPEND bodies "${body}#define ${name} ${name}_body\n")
      string(APPEND entries "${body}sure_status ${name}(${parameters}) {\n"
             "  return sure_final_status(ctx, ${name}_body(${arguments}));\n}\n")
    endforeach()
  endforeach()
  file(CONFIGURE OUTPUT generated/operator_bodies.h CONTENT "${bodies}")
  file(CONFIGURE OUTPUT generated/entries.c CONTENT "${entries}")

  get_target_property(sources sureops_objects SOURCES)
  list(FILTER sources INCLUDE REGEX "/src/ops/[^/]+/[^/]+\\.c$")
  set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS
               -include ${PROJECT_BINARY_DIR}/generated/operator_bodies.h)
  target_sources(sureops_objects PRIVATE ${PROJECT_BINARY_DIR}/generated/entries.c)
endfunction()

sure_generate_entries()
