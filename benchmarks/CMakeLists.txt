find_package(benchmark REQUIRED)

add_executable(allot_benchmarks allocations.cpp alone.cpp event.cpp event_c.cpp mixed.cpp place.cpp plan.cpp)
# The shared library comes first, so that event_c calls it and not the archive.
target_link_libraries(allot_benchmarks PRIVATE allot::c allot_internals allot_strict benchmark::benchmark_main)
target_compile_definitions(allot_benchmarks PRIVATE ALLOT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_executable(allot_planning_study planning_study.cpp)
target_link_libraries(allot_planning_study PRIVATE allot_internals allot_strict)
target_compile_options(allot_planning_study PRIVATE -O0)

add_executable(allot_place_jobs place_jobs.cpp)
target_link_libraries(allot_place_jobs PRIVATE allot::compiled allot_strict)

set_target_properties(allot_benchmarks allot_planning_study allot_place_jobs PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
