# How allot's own targets are compiled. None of this reaches a project that embeds the library.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_program(CMAKE_CXX_COMPILER_LAUNCHER ccache)
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "")
endif()

# -O3 makes the engine no faster, and the build much slower.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# Fused multiply-add rounds differently, and schedules must be the same from every compiler.
add_compile_options(-ffp-contract=off)

# Placement counts bits all the time, and baseline x86-64 lacks the instruction.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_compile_options(-mpopcnt)
endif()

if(ALLOT_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

# Most of a small file's build time goes to the headers that it shares with its neighbours.
option(ALLOT_UNITY_BUILD "Compile each folder as one file" ON)
function(compile_as_one target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${ALLOT_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# Only allot.h is ever exported, so no call needs to go through a table.
function(fit_for_shared_library target)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_options(${target} PRIVATE -fno-semantic-interposition -ffunction-sections -fdata-sections)
endfunction()

add_library(allot_strict INTERFACE)
target_compile_options(allot_strict INTERFACE
  -Wall -Wextra -Wconversion $<$<BOOL:${ALLOT_WARNINGS_AS_ERRORS}>:-Werror>)

# g++ 12 reports an impossible overlap inside std::string's own code.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  target_compile_options(allot_strict INTERFACE -Wno-restrict)
endif()
