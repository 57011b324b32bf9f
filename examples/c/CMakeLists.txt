# A project of its own, on the installed allot.
cmake_minimum_required(VERSION 3.25)
project(host LANGUAGES C)

find_package(allot REQUIRED COMPONENTS c)

add_executable(host main.c)
target_link_libraries(host PRIVATE allot::c)
