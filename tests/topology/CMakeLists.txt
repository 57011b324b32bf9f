allot_tests(${CMAKE_CURRENT_SOURCE_DIR} TEST_SPEC "~[pytorch]"
  PROPERTIES SKIP_REGULAR_EXPRESSION "Skipped:")
catch_discover_tests(allot_topology_tests TEST_SPEC "[pytorch]"
  PROPERTIES SKIP_REGULAR_EXPRESSION "Skipped:" LABELS pytorch)
if(TARGET example_which_gpu)
  add_dependencies(allot_topology_tests example_which_gpu)
endif()

# Python loads these too, and it could not load a sanitizer's runtime after them.
function(driver_double source name)
  add_library(allot_${source}_double SHARED doubles/${source}.cpp)
  target_include_directories(allot_${source}_double PRIVATE ${PROJECT_SOURCE_DIR}/runtime)
  target_link_libraries(allot_${source}_double PRIVATE allot_strict)
  target_compile_features(allot_${source}_double PRIVATE cxx_std_20)
  target_compile_options(allot_${source}_double PRIVATE -O0 -fno-sanitize=all)
  target_link_options(allot_${source}_double PRIVATE -fno-sanitize=all)
  # Like the real ones, they need only the C library.
  if(ALLOT_HAS_STATIC_CXX AND NOT ALLOT_SANITIZE)
    target_link_options(allot_${source}_double PRIVATE
      -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)
  endif()
  set_target_properties(allot_${source}_double PROPERTIES
    OUTPUT_NAME ${name} SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY doubles)
  add_dependencies(allot_topology_tests allot_${source}_double)
endfunction()

driver_double(cuda cuda)
driver_double(nvml nvidia-ml)

# What follows needs NVIDIA's own files. CMAKE_PREFIX_PATH or CUDA_HOME can say where they are.
set(toolkit ENV CUDA_HOME PATHS /usr/local/cuda)

function(test_if_found found name)
  if(found)
    add_test(NAME "${name}" ${ARGN})
  else()
    add_test(NAME "${name}" COMMAND false)
    set_tests_properties("${name}" PROPERTIES SKIP_RETURN_CODE 1)
  endif()
  set_tests_properties("${name}" PROPERTIES LABELS nvidia)
endfunction()

foreach(api cuda nvml)
  find_path(${api}_HEADERS ${api}.h HINTS ${toolkit} PATH_SUFFIXES include)
  test_if_found("${${api}_HEADERS}" "allot's declarations agree with ${api}.h"
    COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -I${PROJECT_SOURCE_DIR}/runtime
      -I${${api}_HEADERS} ${CMAKE_CURRENT_SOURCE_DIR}/abi/${api}.cc)
endforeach()

foreach(stub cuda nvidia-ml)
  find_file(${stub}_STUB stubs/lib${stub}.so HINTS ${toolkit} PATH_SUFFIXES lib64 lib)
  test_if_found("${${stub}_STUB}" "allot loads the toolkit's stub of lib${stub}"
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/abi/try_stub.sh $<TARGET_FILE:allot_program>
      ${${stub}_STUB} ${CMAKE_CURRENT_BINARY_DIR}/doubles)
endforeach()
