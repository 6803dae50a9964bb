file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(millrace_cli ${sources})
millrace_configure(millrace_cli)
millrace_compile_quickly(millrace_cli)
target_link_libraries(millrace_cli PRIVATE millrace_api millrace_formats millrace_profile millrace_server
  millrace_slurm millrace_tune CLI11::CLI11)
set_target_properties(millrace_cli PROPERTIES
  OUTPUT_NAME millrace
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
