pkg_check_modules(millrace_server REQUIRED IMPORTED_TARGET libcurl libmicrohttpd sqlite3)
millrace_module(server USES millrace_api millrace_profile PkgConfig::millrace_server)
millrace_compile_quickly(millrace_server)

# Embeds the status page and the OpenAPI description in the program.
foreach(file page.html page.css page.js openapi.json)
  string(MAKE_C_IDENTIFIER ${file} name)
  file(READ http/${file} ${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS http/${file})
endforeach()
configure_file(http/served_files.hpp.in served_files.hpp @ONLY)
target_include_directories(millrace_server SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
