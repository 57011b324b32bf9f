# A project of its own, on the installed allot.
cmake_minimum_required(VERSION 3.25)
project(deadlines LANGUAGES CXX)

find_package(allot REQUIRED COMPONENTS runtime)

add_executable(deadlines main.cpp)
target_link_libraries(deadlines PRIVATE allot::runtime)
