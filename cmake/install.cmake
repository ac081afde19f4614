# The C library by itself: shared and static, the headers, a CMake package and a pkg-config file.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(sureops SHARED $<TARGET_OBJECTS:sureops_objects>)
add_library(sureops_static STATIC $<TARGET_OBJECTS:sureops_objects>)
set_target_properties(sureops PROPERTIES VERSION ${PROJECT_VERSION}
                                         SOVERSION ${PROJECT_VERSION_MAJOR})
set_target_properties(sureops_static PROPERTIES OUTPUT_NAME sureops EXPORT_NAME static)
add_library(sureops::sureops ALIAS sureops)
add_library(sureops::static ALIAS sureops_static)
foreach(library sureops sureops_static)
  target_link_libraries(${library} PRIVATE Threads::Threads m ${CMAKE_DL_LIBS})
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/sureops)
install(TARGETS sureops sureops_static EXPORT sureops)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT sureops NAMESPACE sureops:: FILE sureops-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(sureops-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/sureops-config.cmake ${PROJECT_BINARY_DIR}/sureops-config-version.cmake
        DESTINATION ${package_folder})

# Relative paths, so that `cmake --install --prefix` and a moved tree both work.
file(RELATIVE_PATH pkgconfig_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM CMAKE_DL_LIBS PREPEND -l OUTPUT_VARIABLE dl_flags)
configure_file(cmake/sureops.pc.in sureops.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/sureops.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
