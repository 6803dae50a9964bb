millrace_module(job USES millrace_stage yaml-cpp nlohmann_json::nlohmann_json)
