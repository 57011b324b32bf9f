add_executable(deaf_observer deaf_observer.cpp)
target_link_libraries(deaf_observer PRIVATE allot::runtime allot_strict)
target_compile_options(deaf_observer PRIVATE -O0)
# The mistake is meant, so the compiler need not warn of it.
target_compile_definitions(deaf_observer PRIVATE ALLOT_NO_WARNINGS)
add_dependencies(allot_tests deaf_observer)

# A sweep opens the scheduler several times, and on several threads.
add_test(NAME "a program of one's own prints its composition's warnings once"
  COMMAND sh -c "\"$0\" compare \"$1\" --set time_slice.grace=5m,6m 2>told.txt >/dev/null &&
    test \"$(grep -c '^allot: deaf: a policy has an .observe.' told.txt)\" = 1"
    $<TARGET_FILE:deaf_observer> ${PROJECT_SOURCE_DIR}/examples/deadlines)
