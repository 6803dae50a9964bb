millrace_module(core USES fmt::fmt Threads::Threads)
