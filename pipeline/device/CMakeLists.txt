millrace_module(device USES millrace_plan millrace_memory millrace_formats OpenCL::OpenCL
  ${CMAKE_DL_LIBS})
