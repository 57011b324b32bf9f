find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind 2 CONFIG REQUIRED)

nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS native.cpp)
target_link_libraries(_native PRIVATE allot::c allot_strict)
target_compile_features(_native PRIVATE cxx_std_20)
set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN)

install(TARGETS _native DESTINATION allot)
# A wheel holds no links, so the library goes there once, under its soname.
install(FILES $<TARGET_FILE:allot::c> DESTINATION allot RENAME $<TARGET_SONAME_FILE_NAME:allot::c>)
