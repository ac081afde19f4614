# Python itself is asked for its headers: whether CMake finds those of a free-threaded one depends
# on CMake's version, and on which Python the folder was last configured for.
execute_process(
  COMMAND ${Python_EXECUTABLE} -c
          "import sysconfig as s; print(s.get_path('include'), s.get_config_var('SOABI'), sep=';')"
  OUTPUT_VARIABLE answers OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
list(POP_FRONT answers python_headers python_abi)
if(NOT EXISTS ${python_headers}/Python.h)
  message(FATAL_ERROR "${python_headers} has no Python.h; install Python's development package, "
                      "such as python3-dev")
endif()

file(GLOB extension_sources CONFIGURE_DEPENDS src/python/*.c)
add_library(sureops_python MODULE ${extension_sources})
target_include_directories(sureops_python SYSTEM PRIVATE ${python_headers})
target_link_libraries(sureops_python PRIVATE sureops_objects sureops_bindings)
if(APPLE) # The interpreter has Python's symbols.
  target_link_options(sureops_python PRIVATE LINKER:-undefined,dynamic_lookup)
endif()

# One module serves every Python with a GIL. Each free-threaded one has an ABI of its own.
if(NOT python_abi MATCHES "^cpython-[0-9]+t")
  set(python_abi abi3)
  target_compile_definitions(sureops_python PRIVATE Py_LIMITED_API=0x030A0000)
elseif(CMAKE_CROSSCOMPILING)
  string(REPLACE ${CMAKE_HOST_SYSTEM_PROCESSOR} ${CMAKE_SYSTEM_PROCESSOR} python_abi ${python_abi})
endif()
set_target_properties(sureops_python PROPERTIES PREFIX "" OUTPUT_NAME _C SUFFIX .${python_abi}.so)
install(TARGETS sureops_python DESTINATION sureops COMPONENT python)

# A module may leave symbols undefined, so it is the C library's link that finds one too new.
if(SUREOPS_SYSROOT)
  add_dependencies(sureops_python sureops)
endif()
