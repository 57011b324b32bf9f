# A project of its own, on the installed allot: a composition behind allot.h, and a C host on it.
cmake_minimum_required(VERSION 3.25)
project(limited LANGUAGES C CXX)

find_package(allot REQUIRED COMPONENTS runtime)
allot_add_c_library(limited library.cpp)

add_executable(host ../c/main.c)
target_link_libraries(host PRIVATE limited)
