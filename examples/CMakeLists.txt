# Each C++ block of the README and the manual is a whole program. This builds them, and runs them as
# tests, so that the documentation cannot drift from the library.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})

foreach(page IN LISTS pages)
  cmake_path(GET page STEM stem)
  string(TOLOWER ${stem} stem)
  file(READ ${page} text)
  set(number 0)
  while(text MATCHES "```cpp\n([^`]*)```(.*)")
    set(code "${CMAKE_MATCH_1}")
    set(text "${CMAKE_MATCH_2}")
    math(EXPR number "${number} + 1")
    set(example example_${stem}_${number})
    file(CONFIGURE OUTPUT ${example}.cpp CONTENT "@code@" @ONLY)
    add_executable(${example} ${CMAKE_CURRENT_BINARY_DIR}/${example}.cpp)
    target_link_libraries(${example} PRIVATE allot::allot allot_strict)
    target_compile_options(${example} PRIVATE -O0)

    # A text block straight after the code is what it must print.
    set(expected "")
    if(text MATCHES "^\n\n```text\n([^`]*)```")
      set(expected "${CMAKE_MATCH_1}")
    endif()
    file(CONFIGURE OUTPUT ${example}.txt CONTENT "@expected@" @ONLY)
    add_test(NAME ${example}
      COMMAND sh -c "\"$0\" > ${example}.out && diff ${example}.txt ${example}.out" $<TARGET_FILE:${example}>)
  endwhile()
endforeach()
