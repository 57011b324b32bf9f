find_package(date REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)
find_path(UTF8_INCLUDE_DIR utf8/core.h PATH_SUFFIXES utf8cpp REQUIRED)
find_package(Threads REQUIRED)

add_library(allot_runtime STATIC)
add_library(allot::runtime ALIAS allot_runtime)
set_target_properties(allot_runtime PROPERTIES EXPORT_NAME runtime)
target_include_directories(allot_runtime PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(allot_runtime PUBLIC allot::allot)
# The installed archive holds the library's common part too, so that it needs no other.
target_sources(allot_runtime PRIVATE $<TARGET_OBJECTS:allot_compiled>)
target_compile_definitions(allot_runtime PUBLIC ALLOT_COMPILED)

# For tests and benchmarks, which reach behind the public headers.
add_library(allot_internals INTERFACE)
target_include_directories(allot_internals INTERFACE .)
target_link_libraries(allot_internals INTERFACE allot_runtime fmt::fmt)

# Compiles the current folder into the runtime. The arguments are the libraries that only it needs.
function(allot_module)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_library(allot_${name} OBJECT ${sources})
  compile_as_one(allot_${name})
  fit_for_shared_library(allot_${name})
  target_include_directories(allot_${name} PRIVATE ${PROJECT_SOURCE_DIR}/runtime ${PROJECT_SOURCE_DIR}/runtime/include)
  target_include_directories(allot_${name} SYSTEM PRIVATE ${TOML_INCLUDE_DIR} ${UTF8_INCLUDE_DIR})
  target_link_libraries(allot_${name} PRIVATE
    allot::compiled allot_strict date::date fmt::fmt-header-only nlohmann_json::nlohmann_json ${ARGN})
  target_sources(allot_runtime PRIVATE $<TARGET_OBJECTS:allot_${name}>)
  target_link_libraries(allot_runtime PRIVATE ${ARGN})
endfunction()

# All that the C library needs, and then the rest of the program.
foreach(folder c formats schedulers text study/page study/replay study/report)
  add_subdirectory(${folder})
endforeach()
target_link_libraries(allot_runtime PRIVATE Threads::Threads)

# The tarball must run where the C++ library is old or missing, and a copy of the shared one would
# need a newer glibc. So it is linked in, and no library that needs it, fmt or toml++, is shared.
include(CheckLinkerFlag)
set(static_cxx -static-libstdc++ -static-libgcc)
check_linker_flag(CXX "${static_cxx}" ALLOT_HAS_STATIC_CXX)
if(ALLOT_SANITIZE OR NOT ALLOT_HAS_STATIC_CXX)
  set(static_cxx "")
endif()

include(${PROJECT_SOURCE_DIR}/cmake/c_library.cmake)
allot_add_c_library(allot_shared shared.cpp)
add_library(allot::c ALIAS allot_shared)
target_link_options(allot_shared PRIVATE ${static_cxx})
# The soname stays as long as programs built against an earlier release still run: for good.
set_target_properties(allot_shared PROPERTIES
  EXPORT_NAME c OUTPUT_NAME allot VERSION ${PROJECT_VERSION} SOVERSION 0
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(NOT ALLOT_BUILD_PROGRAM AND NOT ALLOT_BUILD_TESTS)
  return()
endif()

foreach(folder cli client daemon hosts/node hosts/slurm os protocol study/commands study/import topology)
  add_subdirectory(${folder})
endforeach()

add_executable(allot_program main.cpp)
target_link_libraries(allot_program PRIVATE allot_runtime allot_strict)
target_link_options(allot_program PRIVATE ${static_cxx})
set_target_properties(allot_program PROPERTIES
  OUTPUT_NAME allot
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_custom_command(TARGET allot_program POST_BUILD
  COMMAND allot_program --write-manual ${PROJECT_BINARY_DIR}/share)
