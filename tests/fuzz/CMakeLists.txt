file(GLOB recipes CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/*/recipes.c)
list(REMOVE_ITEM recipes ${CMAKE_CURRENT_SOURCE_DIR}/recipes.c)
list(TRANSFORM recipes REPLACE "^.*/([^/]+)/recipes.c$" "FAMILY(\\1)\n" OUTPUT_VARIABLE lines)
string(JOIN "" lines ${lines})
file(GENERATE OUTPUT families.inc CONTENT "${lines}")

# The C tests run seeded trials too. This code is kept fast, and out of the fuzzer's coverage.
add_library(trials STATIC describe.c draw.c recipes.c refill.c spoil.c tensors.c trial.c ${recipes})
target_include_directories(trials PUBLIC . PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(trials PUBLIC sureops_settings PRIVATE sureops_bindings)
target_compile_options(trials PRIVATE -O2 -fno-sanitize=all)

if(SUREOPS_FUZZ)
  target_compile_options(sureops_objects PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table)
  add_executable(fuzzer fuzzer.c)
  target_link_libraries(fuzzer PRIVATE trials sureops_objects)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
