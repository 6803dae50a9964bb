millrace_module(objects USES millrace_storage)
