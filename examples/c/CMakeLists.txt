cmake_minimum_required(VERSION 3.18)
project(sureops_examples C)

find_package(sureops REQUIRED)
foreach(example sample_cloud convolve_scan)
  add_executable(${example} ${example}.c cloud.c)
  target_link_libraries(${example} PRIVATE sureops::sureops) # Or sureops::static.
endforeach()
