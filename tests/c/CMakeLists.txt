allot_tests(${CMAKE_CURRENT_SOURCE_DIR})
# First, so that the functions of allot.h come from the shared library and not from the archive.
get_target_property(others allot_c_tests LINK_LIBRARIES)
set_target_properties(allot_c_tests PROPERTIES LINK_LIBRARIES "allot::c;${others};${CMAKE_DL_LIBS}")

allot_add_c_library(own_library own_library.cc)
target_link_libraries(own_library PRIVATE allot_strict)
target_compile_options(own_library PRIVATE -O0)
add_dependencies(allot_c_tests own_library)

foreach(library allot_shared own_library)
  add_test(NAME "${library} exports the functions of allot.h, and nothing else"
    COMMAND bash -c [[diff <("$0" -D --defined-only --format=just-symbols "$1" | sort) <(grep -oP '^\w.* \Kallot_\w+(?=\()' "$2" | sort)]]
      ${CMAKE_NM} $<TARGET_FILE:${library}> ${PROJECT_SOURCE_DIR}/runtime/include/allot.h)
endforeach()
