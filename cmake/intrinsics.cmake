# Reading <immintrin.h> takes GCC longer than compiling many a kernel, so it is precompiled.

# Makes variants/NAME.h, for files that are compiled with `flags` and include it first. Sets
# `result` to what such a file depends on. GCC finds the .gch beside the header by itself, and
# reads the header instead if the two builds' options do not match.
function(sure_precompile_intrinsics result name flags)
  set(header ${PROJECT_BINARY_DIR}/variants/${name}.h)
  set(${result} ${header}.gch PARENT_SCOPE)
  if(TARGET sureops_${name})
    return()
  endif()
  file(CONFIGURE OUTPUT ${header} CONTENT "#include <immintrin.h>\n")
  separate_arguments(general NATIVE_COMMAND "${CMAKE_C_FLAGS} ${CMAKE_C_FLAGS_RELEASE}")
  add_custom_command(
    OUTPUT ${header}.gch
    COMMAND
      ${CMAKE_C_COMPILER} ${general} -std=gnu${CMAKE_C_STANDARD} -fPIC -fvisibility=hidden
      "-D$<JOIN:$<TARGET_PROPERTY:sureops_objects,COMPILE_DEFINITIONS>,;-D>"
      "$<TARGET_PROPERTY:sureops_objects,COMPILE_OPTIONS>" "${flags}" -x c-header ${header}
    DEPENDS ${header}
    COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(sureops_${name} DEPENDS ${header}.gch)
  add_dependencies(sureops_objects sureops_${name})
endfunction()
