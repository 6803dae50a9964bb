millrace_module(batch USES millrace_exec)
