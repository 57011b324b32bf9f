find_path(HWLOC_INCLUDE_DIR hwloc.h REQUIRED)
find_library(HWLOC_LIBRARY hwloc REQUIRED)

allot_module(${HWLOC_LIBRARY} ${CMAKE_DL_LIBS})
target_include_directories(allot_topology SYSTEM PRIVATE ${HWLOC_INCLUDE_DIR})
