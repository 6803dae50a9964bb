millrace_module(formats USES millrace_memory millrace_storage PkgConfig::millrace_tiff
  PkgConfig::millrace_vips PkgConfig::millrace_codecs PkgConfig::millrace_lcms
  nlohmann_json::nlohmann_json pugixml::pugixml)
# GDAL is loaded when a job needs it, so only its headers are used here.
target_include_directories(millrace_formats SYSTEM PUBLIC ${millrace_gdal_INCLUDE_DIRS})
target_link_libraries(millrace_formats PUBLIC ${CMAKE_DL_LIBS})
# From 8.16 on, vips.h otherwise defines macros with short names, such as Rect.
target_compile_definitions(millrace_formats PUBLIC VIPS_DISABLE_COMPAT)
