millrace_module(formats USES millrace_memory millrace_objects PkgConfig::millrace_tiff
  PkgConfig::millrace_vips PkgConfig::millrace_codecs PkgConfig::millrace_lcms
  nlohmann_json::nlohmann_json pugixml::pugixml)
# From 8.16 on, vips.h otherwise defines macros with short names, such as Rect.
target_compile_definitions(millrace_formats PUBLIC VIPS_DISABLE_COMPAT)
