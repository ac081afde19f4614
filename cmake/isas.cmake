# The instruction sets that kernels are compiled for: SURE_ISAS, and SURE_BUILT_ISAS as a mask.

set(SUREOPS_ISAS all CACHE STRING
    "all, supported (by this machine), native (the best of those), or a list such as avx2;avx512")

# In the order of sure_isa_id.
set(SURE_KNOWN_ISAS baseline avx2 avx512 neon)
set(SURE_FLAGS_avx2 -mavx2 -mfma -mf16c -mbmi -mbmi2 -mpopcnt)
set(SURE_FLAGS_avx512 ${SURE_FLAGS_avx2} -mavx512f -mavx512vl -mavx512bw -mavx512dq)

# Reduces a list, slowest first, to those that this machine runs, or for `native` to the last of
# them. The compiler knows: with -march=native it defines __AVX2__ if -mavx2 is safe, and so on.
# If it cannot say, all stay.
function(sure_keep_isas list choice)
  execute_process(COMMAND ${CMAKE_C_COMPILER} -march=native -dM -E -x c /dev/null
                  OUTPUT_VARIABLE macros RESULT_VARIABLE failed ERROR_QUIET)
  if(failed OR CMAKE_CROSSCOMPILING)
    return()
  endif()
  set(kept "")
  foreach(isa IN LISTS ${list})
    foreach(flag IN LISTS SURE_FLAGS_${isa})
      string(REGEX REPLACE "^-m(.*)" "__\\1__" macro ${flag})
      string(TOUPPER ${macro} macro)
      if(NOT macros MATCHES "#define ${macro} ")
        return()
      endif()
    endforeach()
    if(choice STREQUAL "native")
      set(kept "")
    endif()
    list(APPEND kept ${isa})
    set(${list} ${kept} PARENT_SCOPE)
  endforeach()
endfunction()

if(NOT SUREOPS_ISAS MATCHES "^(all|supported|native)$")
  set(SURE_ISAS ${SUREOPS_ISAS})
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(SURE_ISAS baseline avx2 avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(SURE_ISAS neon)
else()
  set(SURE_ISAS baseline)
endif()
if(SUREOPS_ISAS MATCHES "^(supported|native)$")
  sure_keep_isas(SURE_ISAS ${SUREOPS_ISAS})
endif()
message(STATUS "Instruction sets: ${SURE_ISAS}")

set(SURE_BUILT_ISAS 0)
foreach(isa IN LISTS SURE_ISAS)
  list(FIND SURE_KNOWN_ISAS ${isa} bit)
  if(bit LESS 0)
    message(FATAL_ERROR "SUREOPS_ISAS has '${isa}'; expected all, supported, native, or some of "
                        "${SURE_KNOWN_ISAS}")
  endif()
  math(EXPR SURE_BUILT_ISAS "${SURE_BUILT_ISAS} | (1 << ${bit})")
endforeach()
