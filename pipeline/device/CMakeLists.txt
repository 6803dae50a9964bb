millrace_module(device USES millrace_codegen millrace_memory millrace_io OpenCL::OpenCL
  ${CMAKE_DL_LIBS})
