find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
add_library(sureops_python MODULE src/python/arguments.c src/python/call.c src/python/cuda.c
                                  src/python/fork.c src/python/module.c src/python/views.c)
target_link_libraries(sureops_python PRIVATE sureops_objects sureops_bindings Python::Module)
target_compile_definitions(sureops_python PRIVATE Py_LIMITED_API=0x030A0000)
set_target_properties(sureops_python PROPERTIES PREFIX "" OUTPUT_NAME _C SUFFIX .abi3.so)
install(TARGETS sureops_python DESTINATION sureops COMPONENT python)
