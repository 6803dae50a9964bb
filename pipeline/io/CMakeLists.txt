millrace_module(io USES millrace_core PkgConfig::millrace_tiff PkgConfig::millrace_vips
  nlohmann_json::nlohmann_json pugixml::pugixml)
