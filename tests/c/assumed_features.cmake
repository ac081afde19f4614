# Writes assumed_features.inc for test_cpu.c. A flag implies others: -mavx2 also allows SSE4.2. So
# the compiler is asked which feature macros each instruction set adds to the baseline's.

function(sure_feature_macros result)
  execute_process(COMMAND ${CMAKE_C_COMPILER} -march=x86-64 ${ARGN} -dM -E -x c /dev/null
                  OUTPUT_VARIABLE text RESULT_VARIABLE failed ERROR_QUIET)
  if(failed) # Zig spells that processor differently, but assumes it anyway.
    execute_process(COMMAND ${CMAKE_C_COMPILER} ${ARGN} -dM -E -x c /dev/null
                    OUTPUT_VARIABLE text ERROR_QUIET)
  endif()
  string(REGEX MATCHALL "#define __[A-Z0-9_]+__ 1\n" macros "${text}")
  list(TRANSFORM macros REPLACE "#define __(.*)__ 1\n" "\\1")
  list(FILTER macros EXCLUDE REGEX "^EVEX") # Encodings, which have no CPUID bit.
  set(${result} ${macros} PARENT_SCOPE)
endfunction()

sure_feature_macros(baseline)
set(entries "")
foreach(isa IN LISTS SURE_KNOWN_ISAS)
  sure_feature_macros(macros ${SURE_FLAGS_${isa}})
  string(TOUPPER ${isa} ISA)
  foreach(macro IN LISTS macros)
    if(NOT macro IN_LIST baseline)
      string(APPEND entries "{SURE_ISA_${ISA}, \"${macro}\"},\n")
    endif()
  endforeach()
endforeach()
file(GENERATE OUTPUT assumed_features.inc CONTENT "${entries}")
