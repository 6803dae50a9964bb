millrace_module(tune USES millrace_batch)
