millrace_module(trace USES millrace_core)
