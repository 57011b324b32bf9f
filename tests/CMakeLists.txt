find_package(Catch2 REQUIRED)
find_package(nlohmann_json REQUIRED)
include(Catch)

file(GLOB test_sources CONFIGURE_DEPENDS */*_test.cpp support/*.cpp)
add_executable(allot_tests ${test_sources})
target_include_directories(allot_tests PRIVATE .)
target_link_libraries(allot_tests PRIVATE allot_runtime allot_strict Catch2::Catch2 nlohmann_json::nlohmann_json)
target_compile_definitions(allot_tests PRIVATE
  ALLOT_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  ALLOT_PROGRAM="$<TARGET_FILE:allot_program>")
# The tests spend their time in the schedulers, which are compiled elsewhere.
target_compile_options(allot_tests PRIVATE -O0)
add_dependencies(allot_tests allot_program)
catch_discover_tests(allot_tests)

function(must_not_compile mistake message)
  add_test(NAME "a compile error names the mistake: ${mistake}"
    COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -D${mistake}
      "-I$<JOIN:$<TARGET_PROPERTY:allot_tests,INCLUDE_DIRECTORIES>,;-I>"
      ${CMAKE_CURRENT_SOURCE_DIR}/must_not_compile/wrong_policies.cc
    COMMAND_EXPAND_LISTS)
  set_tests_properties("a compile error names the mistake: ${mistake}" PROPERTIES
    PASS_REGULAR_EXPRESSION "error: [^\n]*allot: ${message}")
endfunction()

must_not_compile(MISSPELT_HOOK "role::ordering goes with")
must_not_compile(UNSTATED_ROLE "role::upkeep goes with")
must_not_compile(NO_ROLES "a policy states its roles")
