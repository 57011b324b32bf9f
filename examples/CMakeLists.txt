find_package(benchmark REQUIRED)

# Examples are run for what they show and not for speed, so they are built unoptimised.
function(allot_example name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE allot::compiled allot_strict ${ARGN})
  target_compile_options(${name} PRIVATE -O0)
endfunction()

function(test_output program expected)
  add_test(NAME ${program}
    COMMAND sh -c "\"$0\" > ${program}.out && diff \"$1\" ${program}.out" $<TARGET_FILE:${program}> ${expected})
endfunction()

# This one uses the headers alone.
add_executable(example_embed embed/main.cpp)
target_link_libraries(example_embed PRIVATE allot::allot allot_strict)
target_compile_options(example_embed PRIVATE -O0)
test_output(example_embed ${CMAKE_CURRENT_SOURCE_DIR}/embed/output.txt)

allot_example(example_policies policies/try_them.cpp)
add_test(NAME example_policies COMMAND example_policies)

allot_example(example_benchmark policies/time_one.cpp benchmark::benchmark_main)
add_test(NAME example_benchmark COMMAND example_benchmark)

allot_example(example_deadlines deadlines/main.cpp allot::runtime)
add_test(NAME example_deadlines
  COMMAND sh -c "\"$0\" simulate \"$1\" --schedule runs.csv && diff \"$1/runs.csv\" runs.csv"
    $<TARGET_FILE:example_deadlines> ${CMAKE_CURRENT_SOURCE_DIR}/deadlines)

add_test(NAME "example_deadlines stands beside the ready-made schedulers"
  COMMAND example_deadlines compare ${CMAKE_CURRENT_SOURCE_DIR}/deadlines)
set_tests_properties("example_deadlines stands beside the ready-made schedulers" PROPERTIES
  PASS_REGULAR_EXPRESSION "deadlines +fair-share|fair-share[^\n]* deadlines")

include(snippets.cmake)
add_subdirectory(workloads)
