millrace_module(exec USES millrace_device TBB::tbb)
