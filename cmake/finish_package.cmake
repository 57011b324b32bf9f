# CPack runs this before it packs.

# Debian's zsh looks here for what packages bring.
set(zsh ${CPACK_TEMPORARY_DIRECTORY}/usr/share/zsh)
if(CPACK_GENERATOR STREQUAL "DEB" AND EXISTS ${zsh})
  file(RENAME ${zsh}/site-functions ${zsh}/vendor-completions)
endif()

# The tarball is for machines where nothing can be installed, so it gets the libraries that the
# program loads, but for the C library, with their licences.
file(GLOB program ${CPACK_TEMPORARY_DIRECTORY}/bin/allot)
if(NOT CPACK_GENERATOR STREQUAL "TGZ" OR NOT program)
  return()
endif()

file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${program} RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread)\\.so")
foreach(library IN LISTS libraries)
  file(COPY ${library} DESTINATION ${CPACK_TEMPORARY_DIRECTORY}/lib/allot FOLLOW_SYMLINK_CHAIN)
  cmake_path(GET library FILENAME name)
  execute_process(COMMAND dpkg-query --search "*/${name}" OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:]+" package "${owner}")
  if(EXISTS /usr/share/doc/${package}/copyright)
    configure_file(/usr/share/doc/${package}/copyright
      ${CPACK_TEMPORARY_DIRECTORY}/lib/allot/${package}.copyright COPYONLY)
  else()
    message(WARNING "Add the licence of ${name} to the tarball before you pass it on")
  endif()
endforeach()
