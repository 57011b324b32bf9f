# What `cmake --install` copies, and what CPack packs.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/allot)

# Where the tarball has its libraries. The build gets the same path: CMake would otherwise pad one
# with empty entries, and those mean the current folder.
function(load_libraries_from target folder)
  set_target_properties(${target} PROPERTIES
    INSTALL_RPATH ${folder} INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
endfunction()

install(DIRECTORY include/allot TYPE INCLUDE)
install(TARGETS allot EXPORT allot-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT allot-targets NAMESPACE allot:: DESTINATION ${package_dir})
write_basic_package_version_file(allot-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/allot-config.cmake cmake/compiled.cmake ${PROJECT_BINARY_DIR}/allot-config-version.cmake
  DESTINATION ${package_dir})
install(FILES LICENSE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

if(TARGET allot_shared)
  install(FILES runtime/include/allot.h TYPE INCLUDE)
  install(TARGETS allot_shared EXPORT allot-c-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT allot-c-targets NAMESPACE allot:: DESTINATION ${package_dir})
  load_libraries_from(allot_shared $ORIGIN/allot)
  # Its paths are relative to itself, so that an unpacked tarball works anywhere.
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}
    OUTPUT_VARIABLE lib_to_include)
  configure_file(cmake/allot.pc.in allot.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/allot.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()

if(TARGET allot_program)
  install(DIRECTORY runtime/include/allot TYPE INCLUDE)
  install(FILES cmake/c_library.cmake cmake/c_library.map DESTINATION ${package_dir})
  install(TARGETS allot_runtime EXPORT allot-runtime-targets)
  install(EXPORT allot-runtime-targets NAMESPACE allot:: DESTINATION ${package_dir})
  install(TARGETS allot_program)
  load_libraries_from(allot_program $ORIGIN/../lib/allot)
  # Unlike a RUNPATH, an RPATH serves their own libraries too.
  target_link_options(allot_program PRIVATE LINKER:--disable-new-dtags)
  install(DIRECTORY examples packaging TYPE DOC USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/share/man/ TYPE MAN)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/share/bash-completion ${PROJECT_BINARY_DIR}/share/zsh TYPE DATA)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB TGZ)
  set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/finish_package.cmake)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_CONTACT "The allot authors")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "librange-v3-dev, libboost-dev, libhwloc-plugins")
  include(CPack)
endif()
