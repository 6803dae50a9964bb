millrace_module(stage USES millrace_core)
