millrace_module(api USES millrace_batch millrace_stages millrace_job nlohmann_json::nlohmann_json)
millrace_compile_quickly(millrace_api)
target_compile_definitions(millrace_api PRIVATE MILLRACE_VERSION="${PROJECT_VERSION}")
