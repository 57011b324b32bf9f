allot_tests(${CMAKE_CURRENT_SOURCE_DIR} TEST_SPEC "~[pytorch]"
  PROPERTIES SKIP_REGULAR_EXPRESSION "Skipped:")
catch_discover_tests(allot_workloads_tests TEST_SPEC "[pytorch]"
  PROPERTIES SKIP_REGULAR_EXPRESSION "Skipped:" LABELS pytorch)
