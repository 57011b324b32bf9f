# The page's sources become one HTML file, which the program holds as a string.

function(read_page_source variable file)
  cmake_path(ABSOLUTE_PATH file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  set(${variable} "${${variable}}${text}" PARENT_SCOPE)
endfunction()

# A file:// page cannot import modules, so they are joined in the order in which they need each other.
foreach(module format dom data clock curve colours terms view tip keys touch plot time_pane overview uses raster
    bookings gpu_chart accounts account services waits over_time main)
  read_page_source(script web/${module}.js)
endforeach()
string(REGEX REPLACE "\nimport [^;]*;" "" script "${script}")

foreach(sheet page overview tables charts)
  read_page_source(style web/${sheet}.css)
endforeach()
read_page_source(uplot_licence ${PROJECT_SOURCE_DIR}/third_party/uplot/LICENSE)
read_page_source(uplot_script ${PROJECT_SOURCE_DIR}/third_party/uplot/uPlot.iife.min.js)
read_page_source(uplot_style ${PROJECT_SOURCE_DIR}/third_party/uplot/uPlot.min.css)
read_page_source(page web/page.html)
string(CONFIGURE "${page}" page @ONLY)
configure_file(empty_page.cpp.in empty_page.cpp @ONLY)

allot_module()
target_sources(allot_page PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/empty_page.cpp)
