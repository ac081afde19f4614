# Binaries for an older glibc than the compiler's own, as a manylinux wheel needs.
#
# The linker picks each symbol's version, so linking against the old libraries does most of the job.
# New headers also rename some functions, such as strtoll() to __isoc23_strtoll(), so the files that
# call the system get the old headers too. The kernels stay the very objects of an ordinary build.
if(NOT SUREOPS_SYSROOT)
  return()
endif()
if(NOT EXISTS ${SUREOPS_SYSROOT}/usr/lib64/libc.so)
  message(FATAL_ERROR "SUREOPS_SYSROOT is ${SUREOPS_SYSROOT}, which has no usr/lib64/libc.so")
endif()

# Debian's GCC looks in folders of its own before those of a sysroot, so these are named outright.
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=include OUTPUT_VARIABLE builtin_headers
                OUTPUT_STRIP_TRAILING_WHITESPACE)
file(GLOB system_callers src/runtime/*.c src/python/*.c)
set_property(SOURCE ${system_callers} APPEND PROPERTY COMPILE_OPTIONS -nostdinc
             -isystem${builtin_headers} -isystem${SUREOPS_SYSROOT}/usr/include)
set(SURE_SYSROOT_LINK_FLAGS --sysroot=${SUREOPS_SYSROOT} -B${SUREOPS_SYSROOT}/usr/lib64
                            -L${SUREOPS_SYSROOT}/usr/lib64)
add_link_options(${SURE_SYSROOT_LINK_FLAGS})
link_libraries(pthread) # It was not part of libc before 2.34.

# A function that the old glibc lacks must fail the link, and not a user's import.
string(APPEND CMAKE_SHARED_LINKER_FLAGS " -Wl,--no-undefined")
