file(GLOB_RECURSE kernel_files CONFIGURE_DEPENDS *.cl)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded_files.inc)
add_custom_command(OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR} -DOUTPUT=${embedded}
          -P ${millrace_SOURCE_DIR}/cmake/embed_kernels.cmake
  DEPENDS ${kernel_files} ${millrace_SOURCE_DIR}/cmake/embed_kernels.cmake
  COMMENT "Embedding the kernels" VERBATIM)

millrace_module(kernels USES millrace_core)
target_sources(millrace_kernels PRIVATE ${embedded})
target_include_directories(millrace_kernels SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
