millrace_module(stages USES millrace_stage)
