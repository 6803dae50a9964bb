millrace_module(stages USES millrace_graph)
target_link_libraries(millrace_stages PRIVATE millrace_geo millrace_objects PkgConfig::millrace_lcms)

# Each folder is a family. A source file in it is a stage, unless it has a header: then it is a helper.
file(GLOB stage_list CONFIGURE_DEPENDS */*.cpp)
file(GLOB helper_list CONFIGURE_DEPENDS */*.hpp)
list(TRANSFORM helper_list REPLACE "\\.hpp$" ".cpp")
list(REMOVE_ITEM stage_list ${helper_list})
list(TRANSFORM stage_list REPLACE ".*/(.*)\\.cpp" "MILLRACE_STAGE(\\1)")
list(JOIN stage_list "\n" stage_list)
file(CONFIGURE OUTPUT stage_list.inc CONTENT "${stage_list}\n")
target_include_directories(millrace_stages SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
