millrace_module(storage USES millrace_core PkgConfig::millrace_vips PkgConfig::millrace_codecs)
