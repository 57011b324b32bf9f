allot_tests(${CMAKE_CURRENT_SOURCE_DIR})

# Each function test_* of real/*.py runs beside a Slurm of its own, or is skipped if none can start.
file(GLOB modules CONFIGURE_DEPENDS real/test_*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${modules})
foreach(module IN LISTS modules)
  file(STRINGS ${module} functions REGEX "^def test_")
  list(TRANSFORM functions REPLACE "^def ([a-z0-9_]+).*" "\\1")
  foreach(function IN LISTS functions)
    string(REGEX REPLACE "^test_" "with real Slurm, " name ${function})
    string(REPLACE "_" " " name "${name}")
    add_test(NAME "${name}"
      COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/cluster.sh python3 -B
        ${CMAKE_CURRENT_SOURCE_DIR}/real/run.py $<TARGET_FILE:allot_program> ${module} ${function}
      WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties("${name}" PROPERTIES LABELS slurm SKIP_RETURN_CODE 77 TIMEOUT 400)
  endforeach()
endforeach()
