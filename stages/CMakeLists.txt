millrace_module(stages USES millrace_graph)
target_link_libraries(millrace_stages PRIVATE PkgConfig::millrace_lcms)

# Each file at the top of this folder is a stage. What stages share is in the folders below.
file(GLOB stage_list RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM stage_list builtin.cpp)
list(TRANSFORM stage_list REPLACE "(.*)\\.cpp" "MILLRACE_STAGE(\\1)")
list(JOIN stage_list "\n" stage_list)
file(CONFIGURE OUTPUT stage_list.inc CONTENT "${stage_list}\n")
target_include_directories(millrace_stages SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
