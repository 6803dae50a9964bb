millrace_module(storage USES millrace_core PkgConfig::millrace_vips PkgConfig::millrace_tiff)
# GDAL is loaded when a job needs it, so only its headers are used here.
target_include_directories(millrace_storage SYSTEM PUBLIC ${millrace_gdal_INCLUDE_DIRS})
target_link_libraries(millrace_storage PUBLIC ${CMAKE_DL_LIBS})
