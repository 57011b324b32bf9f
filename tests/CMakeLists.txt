find_package(Catch2 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
include(Catch)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(allot_test_support STATIC ${support_sources})
compile_as_one(allot_test_support)
set_source_files_properties(support/main.cpp support/daemon.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(allot_test_support PUBLIC . ../runtime ../runtime/include)
target_link_libraries(allot_test_support PUBLIC
  allot::compiled allot_strict Catch2::Catch2 fmt::fmt nlohmann_json::nlohmann_json)
# The tests spend their time in the schedulers, which are compiled elsewhere.
target_compile_options(allot_test_support PUBLIC -O0)
set_source_files_properties(support/paths.cpp PROPERTIES COMPILE_DEFINITIONS
  "ALLOT_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";ALLOT_BUILD_DIR=\"${PROJECT_BINARY_DIR}\"")

add_custom_target(allot_tests)
add_custom_target(allot_library_tests)

# These test the library. Of the runtime they need only its compiled schedulers.
set(library_folders parts engine policy sim)

# Makes allot_<folder>_tests from a folder's sources. Other arguments go to catch_discover_tests.
function(allot_tests folder)
  cmake_path(ABSOLUTE_PATH folder NORMALIZE)
  string(REGEX MATCH "([^/]+)/?$" name ${folder})
  set(name ${CMAKE_MATCH_1})
  set(target allot_${name}_tests)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${target} ${sources})
  compile_as_one(${target})
  target_link_libraries(${target} PRIVATE allot_test_support)
  add_dependencies(allot_tests ${target})
  if(name IN_LIST library_folders)
    target_link_libraries(${target} PRIVATE allot_schedulers allot_text)
    add_dependencies(allot_library_tests ${target})
    list(APPEND ARGN PROPERTIES LABELS library)
  else()
    target_link_libraries(${target} PRIVATE allot_internals)
    add_dependencies(${target} allot_program)
  endif()
  catch_discover_tests(${target} ${ARGN})
endfunction()

# A folder that needs more than that has a CMakeLists.txt of its own.
file(GLOB folders CONFIGURE_DEPENDS */*_test.cpp */CMakeLists.txt)
list(TRANSFORM folders REPLACE "/[^/]+$" "")
list(REMOVE_DUPLICATES folders)
foreach(folder IN LISTS folders)
  if(EXISTS ${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  else()
    allot_tests(${folder})
  endif()
endforeach()

function(must_not_compile mistake message)
  add_test(NAME "a compile error names the mistake: ${mistake}"
    COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -D${mistake}
      "-I$<JOIN:$<TARGET_PROPERTY:allot_test_support,INCLUDE_DIRECTORIES>,;-I>"
      ${CMAKE_CURRENT_SOURCE_DIR}/must_not_compile/wrong_policies.cc
    COMMAND_EXPAND_LISTS)
  set_tests_properties("a compile error names the mistake: ${mistake}" PROPERTIES
    LABELS library PASS_REGULAR_EXPRESSION "error: [^\n]*allot: ${message}")
endfunction()

must_not_compile(MISSPELT_HOOK "role::ordering goes with")
must_not_compile(UNSTATED_ROLE "role::upkeep goes with")
must_not_compile(NO_ROLES "a policy states its roles")
must_not_compile(WRONG_SIGNATURE "role::gate goes with `std::optional<refusal> refuse")
must_not_compile(UNSTATED_GUARANTEE "role::guarantor goes with")
must_not_compile(REFINER_OF_NOTHING "role::refiner goes with role::placer")
must_not_compile(MISSPELT_BOUND "role::bounds goes with")
must_not_compile(MISSING_DEPENDENCY "a policy needs another that has no defaults")
must_not_compile(UNSTATED_DEPENDENCY "this policy is not in the scheduler")
must_not_compile(TWO_PLANNERS "a scheduler has at most one planner")
must_not_compile(UNSAVED_STATE "for a snapshot, a policy with a state says")

# The headers count as system headers here, as installed ones do. `warnings()` is the exit code.
function(must_warn mistake expected)
  add_test(NAME "a compile warning names the mistake: ${mistake}"
    COMMAND sh -c "\"$@\" -o ${mistake} 2>&1 | grep -o 'warning: .*' | grep -o 'allot: .*'\n./${mistake}\necho listed $?" sh
      ${CMAKE_CXX_COMPILER} -std=c++20 -pedantic -Werror -D${mistake} -isystem ${PROJECT_SOURCE_DIR}/include
      "-I$<JOIN:$<TARGET_PROPERTY:allot_test_support,INCLUDE_DIRECTORIES>,;-I>"
      ${CMAKE_CURRENT_SOURCE_DIR}/must_not_compile/doubtful_compositions.cc
    COMMAND_EXPAND_LISTS)
  set_tests_properties("a compile warning names the mistake: ${mistake}" PROPERTIES
    LABELS library PASS_REGULAR_EXPRESSION "^${expected}")
endfunction()

must_warn(UNLISTED_EVENT "allot: a policy has an `observe`[^\n]*\nlisted 1")
must_warn(UNRANKED_BUDGETS "allot: `budgets` has no `fair_share`[^\n]*\nlisted 1")
must_warn(NONE "listed 0")
