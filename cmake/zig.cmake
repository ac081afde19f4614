# Cross-compiles with Zig, which is Clang with the C libraries of many systems:
#   --toolchain cmake/zig.cmake -DZIG=/path/to/zig -DZIG_TARGET=aarch64-macos
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ZIG ZIG_TARGET)
string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR "${ZIG_TARGET}")
if(ZIG_TARGET MATCHES "-macos")
  set(CMAKE_SYSTEM_NAME Darwin)
  # Only Apple has this tool, and libraries without an RPATH have no use for it.
  set(CMAKE_INSTALL_NAME_TOOL false CACHE FILEPATH "")
  set(CMAKE_SKIP_RPATH ON)
else()
  set(CMAKE_SYSTEM_NAME Linux)
  # Zig's static musl has its own versions of some functions, so programs load the system's.
  set(CMAKE_EXE_LINKER_FLAGS_INIT -dynamic)
endif()
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF) # Zig's linker writes no list of dependencies.

# CMake wants each tool to be one program.
function(sure_zig_tool variable name)
  set(script ${CMAKE_BINARY_DIR}/zig/${name})
  list(JOIN ARGN " " options)
  file(CONFIGURE OUTPUT ${script} CONTENT "#!/bin/sh\nexec '${ZIG}' ${name} ${options} \"$@\"\n")
  file(CHMOD ${script} PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  set(${variable} ${script} CACHE FILEPATH "")
endfunction()

# Unlike Clang, Zig adds debug information and a sanitizer unless it is told not to.
sure_zig_tool(CMAKE_C_COMPILER cc -target ${ZIG_TARGET} -g0 -fno-sanitize=undefined)
sure_zig_tool(CMAKE_AR ar)
sure_zig_tool(CMAKE_RANLIB ranlib)
