millrace_module(device USES millrace_codegen millrace_memory OpenCL::OpenCL)
