millrace_module(profile USES millrace_trace millrace_job millrace_formats
  nlohmann_json::nlohmann_json)
millrace_compile_quickly(millrace_profile)

# The page's template and style go into the program as text.
file(READ page.html page_template)
file(READ page.css page_style)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html page.css)
configure_file(page_files.hpp.in page_files.hpp @ONLY)
target_include_directories(millrace_profile SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
