find_path(CSV_INCLUDE_DIR csv.h REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)

allot_module(${CSV_LIBRARY})
target_include_directories(allot_formats SYSTEM PRIVATE ${CSV_INCLUDE_DIR})
