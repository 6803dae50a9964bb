millrace_module(run USES millrace_device millrace_formats TBB::tbb)
