allot_module()
target_compile_definitions(allot_c PRIVATE ALLOT_VERSION_TEXT="${PROJECT_VERSION}")
