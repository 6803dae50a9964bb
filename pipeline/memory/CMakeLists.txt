millrace_module(memory USES millrace_core)
