allot_tests(${CMAKE_CURRENT_SOURCE_DIR} TEST_SPEC "~[pytorch]~[haproxy]"
  PROPERTIES SKIP_REGULAR_EXPRESSION "Skipped:")
foreach(label pytorch haproxy)
  catch_discover_tests(allot_workloads_tests TEST_SPEC "[${label}]"
    PROPERTIES SKIP_REGULAR_EXPRESSION "Skipped:" LABELS ${label})
endforeach()
