millrace_module(job USES millrace_stage yaml-cpp)
