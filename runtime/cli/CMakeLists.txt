find_package(CLI11 2.1 REQUIRED)

allot_module()
target_link_libraries(allot_cli PRIVATE CLI11::CLI11)
target_compile_definitions(allot_cli PRIVATE ALLOT_VERSION_TEXT="${PROJECT_VERSION}")
