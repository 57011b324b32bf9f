# allot::compiled is allot::allot with the common part compiled once. It is built from source, with
# the flags of the project that uses it, and only if something links it.
function(allot_add_compiled source)
  add_library(allot_compiled STATIC EXCLUDE_FROM_ALL ${source})
  add_library(allot::compiled ALIAS allot_compiled)
  target_link_libraries(allot_compiled PUBLIC allot::allot)
  target_compile_definitions(allot_compiled PUBLIC ALLOT_COMPILED)
endfunction()
