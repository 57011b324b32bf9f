find_package(SQLite3 3.35 REQUIRED)
find_package(SQLiteCpp 3.2 REQUIRED)

allot_module(SQLiteCpp)
