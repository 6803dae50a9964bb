millrace_module(memory USES millrace_trace)
