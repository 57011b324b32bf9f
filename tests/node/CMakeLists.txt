allot_tests(${CMAKE_CURRENT_SOURCE_DIR} PROPERTIES SKIP_REGULAR_EXPRESSION "Skipped:")
add_dependencies(allot_node_tests example_deadlines)
