cmake_minimum_required(VERSION 3.18)
project(sample_cloud C)

find_package(sureops REQUIRED)
add_executable(sample_cloud sample_cloud.c)
target_link_libraries(sample_cloud PRIVATE sureops::sureops) # Or sureops::static.
