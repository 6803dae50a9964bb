millrace_module(job USES millrace_graph yaml-cpp nlohmann_json::nlohmann_json)
millrace_compile_quickly(millrace_job)
