# The shared library that other projects link: the public API, with every other module and every
# dependency hidden behind it.
include(GNUInstallDirs)

add_library(millrace SHARED $<TARGET_OBJECTS:millrace_api>)
add_library(millrace::millrace ALIAS millrace)
millrace_configure(millrace)
target_link_libraries(millrace PRIVATE millrace_api)
target_include_directories(millrace INTERFACE
  $<BUILD_INTERFACE:${millrace_SOURCE_DIR}/pipeline/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
target_link_options(millrace PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined)
# Before 1.0, a minor version may change the ABI.
set_target_properties(millrace PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LINK_DEPENDS ${exports})
