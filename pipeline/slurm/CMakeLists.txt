pkg_check_modules(millrace_gio REQUIRED IMPORTED_TARGET gio-2.0)
millrace_module(slurm USES millrace_core PkgConfig::millrace_gio)
millrace_compile_quickly(millrace_slurm)
