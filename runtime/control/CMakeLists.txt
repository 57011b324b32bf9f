find_package(SQLite3 3.35 REQUIRED)

allot_module(${SQLite3_LIBRARIES})
target_include_directories(allot_control SYSTEM PRIVATE ${SQLite3_INCLUDE_DIRS})
