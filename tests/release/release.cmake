# Each release's C interface, built against today's headers and shared library.
file(GLOB interfaces CONFIGURE_DEPENDS tests/release/*/interface.c)
foreach(interface IN LISTS interfaces)
  cmake_path(GET interface PARENT_PATH folder)
  cmake_path(GET folder FILENAME release)
  add_executable(release_${release} ${interface})
  target_link_libraries(release_${release} PRIVATE sureops)
  add_test(NAME release_${release} COMMAND release_${release})
endforeach()
