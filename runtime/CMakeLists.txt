find_package(CLI11 2.1 REQUIRED)
find_package(date REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(tomlplusplus 3.3 REQUIRED)
find_package(Iconv REQUIRED)
find_package(Threads REQUIRED)
find_path(CSV_INCLUDE_DIR csv.h REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)

# The slowest files come first, so that a parallel build does not end on one of them.
add_library(allot_runtime STATIC
  schedulers/baselines.cpp
  schedulers/fair_share.cpp
  schedulers/horizon.cpp
  schedulers/replay.cpp
  cli/ask_why.cpp
  cli/commands.cpp
  formats/config_toml.cpp
  formats/csv_table.cpp
  formats/dates.cpp
  formats/demand_csv.cpp
  formats/jobs_csv.cpp
  formats/scenario.cpp
  formats/schedule_csv.cpp
  formats/text.cpp
  formats/text_file.cpp
  formats/toml_section.cpp
  formats/values.cpp
  report/results.cpp
  report/table.cpp
  report/why.cpp)
target_include_directories(allot_runtime PUBLIC .)
target_include_directories(allot_runtime SYSTEM PRIVATE ${CSV_INCLUDE_DIR})
target_link_libraries(allot_runtime
  PUBLIC allot::allot fmt::fmt
  PRIVATE allot_strict date::date nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus
          Iconv::Iconv Threads::Threads ${CSV_LIBRARY})

add_executable(allot_program cli/main.cpp)
target_link_libraries(allot_program PRIVATE allot_runtime allot_strict CLI11::CLI11)
target_compile_definitions(allot_program PRIVATE ALLOT_VERSION="${PROJECT_VERSION}")
set_target_properties(allot_program PROPERTIES
  OUTPUT_NAME allot
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
