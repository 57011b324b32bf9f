# Makes a shared library with the interface of allot.h, and no other symbol. Its sources may `offer`
# compositions of their own.
function(allot_add_c_library name)
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/c_library.map)
  add_library(${name} SHARED ${ARGN})
  target_link_libraries(${name} PRIVATE allot::runtime)
  target_include_directories(${name} INTERFACE
    $<BUILD_INTERFACE:$<TARGET_PROPERTY:allot::runtime,INTERFACE_INCLUDE_DIRECTORIES>>)
  target_link_options(${name} PRIVATE
    LINKER:--undefined=allot_open,--version-script=${exports},--gc-sections,--as-needed)
  set_target_properties(${name} PROPERTIES LINK_DEPENDS ${exports})
endfunction()
