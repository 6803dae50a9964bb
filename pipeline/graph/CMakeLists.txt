millrace_module(graph USES millrace_core)
