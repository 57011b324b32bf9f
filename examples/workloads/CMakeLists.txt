# nvcc is optional, and one that refuses this C++ compiler counts as none.
find_program(NVCC nvcc HINTS ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(NVCC AND NOT DEFINED ALLOT_NVCC_WORKS)
  execute_process(COMMAND ${NVCC} -E -x cu /dev/null RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  string(COMPARE EQUAL "${status}" 0 works)
  set(ALLOT_NVCC_WORKS ${works} CACHE INTERNAL "")
endif()

if(ALLOT_NVCC_WORKS)
  add_custom_command(OUTPUT which_gpu
    COMMAND ${NVCC} ${CMAKE_CURRENT_SOURCE_DIR}/which_gpu.cu -lcuda -o which_gpu
    DEPENDS which_gpu.cu)
  add_custom_target(example_which_gpu ALL DEPENDS which_gpu)
endif()
