find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/sureops/*.h)
add_custom_command(
  OUTPUT binding_table.c
  COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_LIST_DIR}/generate.py binding_table.c ${headers}
  DEPENDS ${CMAKE_CURRENT_LIST_DIR}/generate.py ${headers})
add_library(sureops_bindings OBJECT binding_table.c)
target_link_libraries(sureops_bindings PUBLIC sureops_settings)
