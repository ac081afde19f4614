# The C tests run seeded trials too. This code is kept fast, and out of the fuzzer's coverage.
add_library(trials STATIC describe.c draw.c recipes.c spoil.c tensors.c trial.c)
target_include_directories(trials PUBLIC .)
target_link_libraries(trials PUBLIC sureops_settings PRIVATE sureops_bindings)
target_compile_options(trials PRIVATE -O2 -fno-sanitize=all)

if(SUREOPS_FUZZ)
  target_compile_options(sureops_objects PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table)
  add_executable(fuzzer fuzzer.c)
  target_link_libraries(fuzzer PRIVATE trials sureops_objects)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
