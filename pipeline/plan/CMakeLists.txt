millrace_module(plan USES millrace_job)
