find_path(CSV_INCLUDE_DIR csv.h REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
find_path(UTF8_INCLUDE_DIR utf8/core.h PATH_SUFFIXES utf8cpp REQUIRED)

allot_module(${CSV_LIBRARY})
target_include_directories(allot_formats SYSTEM PRIVATE ${CSV_INCLUDE_DIR} ${UTF8_INCLUDE_DIR})
