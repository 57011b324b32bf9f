# find_package(allot) gives allot::allot and allot::compiled. The components are `runtime`, for
# allot::runtime and allot_add_c_library, and `c`, for allot::c.

include(CMakeFindDependencyMacro)

if(allot_FIND_COMPONENTS STREQUAL "c")
  # It does without the C++ library.
  find_package(range-v3 QUIET)
  find_package(Boost 1.74 CONFIG QUIET)
else()
  find_dependency(range-v3)
  find_dependency(Boost 1.74 CONFIG)
endif()
if(range-v3_FOUND AND Boost_FOUND)
  include(${CMAKE_CURRENT_LIST_DIR}/allot-targets.cmake)
endif()

if(TARGET allot::allot AND NOT TARGET allot::compiled AND CMAKE_CXX_COMPILER_LOADED)
  include(${CMAKE_CURRENT_LIST_DIR}/compiled.cmake)
  get_target_property(allot_include_dir allot::allot INTERFACE_INCLUDE_DIRECTORIES)
  allot_add_compiled(${allot_include_dir}/allot/compiled.cpp)
endif()

foreach(component IN LISTS allot_FIND_COMPONENTS)
  set(allot_${component}_FOUND FALSE)
  if(EXISTS ${CMAKE_CURRENT_LIST_DIR}/allot-${component}-targets.cmake)
    if(component STREQUAL "runtime")
      find_dependency(SQLiteCpp)
      find_dependency(Threads)
      include(${CMAKE_CURRENT_LIST_DIR}/c_library.cmake)
    endif()
    include(${CMAKE_CURRENT_LIST_DIR}/allot-${component}-targets.cmake)
    set(allot_${component}_FOUND TRUE)
  elseif(allot_FIND_REQUIRED_${component})
    set(allot_FOUND FALSE)
    set(allot_NOT_FOUND_MESSAGE "This installation of allot has no component '${component}'. "
      "There are 'runtime' and 'c', which ALLOT_BUILD_PROGRAM=ON builds.")
  endif()
endforeach()
