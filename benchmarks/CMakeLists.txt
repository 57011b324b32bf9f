find_package(benchmark REQUIRED)

add_executable(allot_benchmarks allocations.cpp alone.cpp event.cpp place.cpp plan.cpp)
target_link_libraries(allot_benchmarks PRIVATE allot_internals allot_strict benchmark::benchmark_main)
target_compile_definitions(allot_benchmarks PRIVATE ALLOT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_executable(allot_planning_study planning_study.cpp)
target_link_libraries(allot_planning_study PRIVATE allot_internals allot_strict)
target_compile_options(allot_planning_study PRIVATE -O0)

set_target_properties(allot_benchmarks allot_planning_study PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
