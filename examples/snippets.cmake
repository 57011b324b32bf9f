# Keeps the README and the manual from drifting from the library. Each C++ block is a whole program,
# which is built and run as a test; or it begins with the path of an example, and must be part of it.

file(GLOB_RECURSE pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
list(APPEND pages ${PROJECT_SOURCE_DIR}/README.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})

foreach(page IN LISTS pages)
  cmake_path(GET page STEM stem)
  string(TOLOWER ${stem} stem)
  file(READ ${page} text)
  set(number 0)
  while(text MATCHES "```cpp\n([^`]*)```(.*)")
    set(code "${CMAKE_MATCH_1}")
    set(text "${CMAKE_MATCH_2}")

    if(code MATCHES "^// (examples/[^\n]*)\n(.*)")
      set(source ${PROJECT_SOURCE_DIR}/${CMAKE_MATCH_1})
      set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
      file(READ ${source} whole)
      string(FIND "${whole}" "${CMAKE_MATCH_2}" found)
      if(found EQUAL -1)
        message(SEND_ERROR "${page} shows code that ${source} does not have")
      endif()
      continue()
    endif()

    math(EXPR number "${number} + 1")
    set(example example_${stem}_${number})
    file(CONFIGURE OUTPUT ${example}.cpp CONTENT "@code@" @ONLY)
    allot_example(${example} ${CMAKE_CURRENT_BINARY_DIR}/${example}.cpp)

    # A text block straight after the code is what it must print.
    set(expected "")
    if(text MATCHES "^\n\n```text\n([^`]*)```")
      set(expected "${CMAKE_MATCH_1}")
    endif()
    file(CONFIGURE OUTPUT ${example}.txt CONTENT "@expected@" @ONLY)
    test_output(${example} ${CMAKE_CURRENT_BINARY_DIR}/${example}.txt)
  endwhile()
endforeach()
