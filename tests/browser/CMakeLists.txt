# Debian's Selenium is only in the system's Python, which need not be the first on the path.
find_program(ALLOT_SELENIUM_PYTHON python3 HINTS /usr/bin)

file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${scripts})
foreach(script IN LISTS scripts)
  file(STRINGS ${script} functions REGEX "def test_")
  list(TRANSFORM functions REPLACE ".*def test_([a-z0-9_]+).*" "\\1")
  foreach(function IN LISTS functions)
    string(REPLACE "_" " " name ${function})
    add_test(NAME "${name}" COMMAND ${ALLOT_SELENIUM_PYTHON} -B ${script}
      $<TARGET_FILE:allot_program> Page.test_${function})
    set_tests_properties("${name}" PROPERTIES LABELS browser RESOURCE_LOCK browser SKIP_RETURN_CODE 77)
  endforeach()
endforeach()
