# A project of its own. It uses the installed allot, or fetches one from -DALLOT_GIT_URL=...
cmake_minimum_required(VERSION 3.25)
project(embed LANGUAGES CXX)

set(ALLOT_GIT_URL "" CACHE STRING "A git repository of allot, to use instead of the installed one")
set(ALLOT_GIT_TAG HEAD CACHE STRING "The commit to fetch from there")

if(ALLOT_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(allot GIT_REPOSITORY ${ALLOT_GIT_URL} GIT_TAG ${ALLOT_GIT_TAG})
  FetchContent_MakeAvailable(allot)
else()
  find_package(allot REQUIRED)
endif()

set(ALLOT_TARGET allot::allot CACHE STRING "Or allot::compiled, which makes each rebuild quicker")

add_executable(embed main.cpp)
target_link_libraries(embed PRIVATE ${ALLOT_TARGET})
