millrace_module(run USES millrace_device millrace_io TBB::tbb)
