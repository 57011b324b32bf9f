cmake_minimum_required(VERSION 3.25)
file(READ include/allot/version.hpp version_header)
string(REGEX MATCH "MAJOR ([0-9]+).*MINOR ([0-9]+).*PATCH ([0-9]+)" version_header "${version_header}")
project(allot VERSION ${CMAKE_MATCH_1}.${CMAKE_MATCH_2}.${CMAKE_MATCH_3}
  DESCRIPTION "GPU scheduling policies that compose" LANGUAGES CXX)

option(ALLOT_BUILD_PROGRAM "Build the allot program, allot::runtime and allot::c" ${PROJECT_IS_TOP_LEVEL})
option(ALLOT_BUILD_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(ALLOT_BUILD_C "Build allot::c even without the program" OFF)
option(ALLOT_BUILD_PYTHON "Build the native part of the Python package, as pip does" OFF)
option(ALLOT_INSTALL "Make install rules and packages" ${PROJECT_IS_TOP_LEVEL})
option(ALLOT_WARNINGS_AS_ERRORS "Treat warnings in allot's own code as errors" OFF)
option(ALLOT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

find_package(range-v3 REQUIRED)
find_package(Boost 1.74 CONFIG REQUIRED)

add_library(allot INTERFACE)
add_library(allot::allot ALIAS allot)
target_include_directories(allot INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(allot INTERFACE cxx_std_20)
target_link_libraries(allot INTERFACE range-v3::range-v3 Boost::headers)

if(ALLOT_BUILD_PROGRAM OR ALLOT_BUILD_TESTS OR ALLOT_BUILD_C OR ALLOT_BUILD_PYTHON)
  set(builds_runtime TRUE)
  include(cmake/own_code.cmake)
else()
  set(builds_runtime FALSE)
endif()

include(cmake/compiled.cmake)
allot_add_compiled(include/allot/compiled.cpp)

if(builds_runtime)
  target_link_libraries(allot_compiled PRIVATE allot_strict)
  fit_for_shared_library(allot_compiled)
  add_subdirectory(runtime)
endif()

if(ALLOT_BUILD_PYTHON)
  add_subdirectory(python)
endif()

if(ALLOT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(benchmarks)
  add_subdirectory(tests)
endif()

if(ALLOT_INSTALL)
  include(cmake/install.cmake)
endif()
