#include "device/compiler.hpp"

#include <optional>

#include "core/error.hpp"
#include "device/build_log.hpp"
#include "storage/cache_folder.hpp"

namespace millrace::device {
namespace {

constexpr std::size_t most_cached_programs = 256;

std::string build_options(const cl::Device& device) {
  std::string options = "-cl-std=CL1.2 -w";
  if ((device.getInfo<CL_DEVICE_SINGLE_FP_CONFIG>() & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0) {
    options += " -cl-fp32-correctly-rounded-divide-sqrt";
  }
  if (device.getInfo<CL_DEVICE_EXTENSIONS>().find("cl_nv_compiler_options") != std::string::npos) {
    options += " -cl-nv-verbose";
  }
  return options;
}

std::string before_zero(const std::string& text) {
  return text.substr(0, text.find('\0'));
}

Compiled build_source(const Context& context, const codegen::Code::Program& source,
                      const std::string& options) {
  const cl::Program program(context.context, source.text);
  try {
    program.build({context.device}, options.c_str());
  } catch (const cl::BuildError& error) {
    if (error.err() != CL_BUILD_PROGRAM_FAILURE) {
      throw;
    }
    const std::string log = before_zero(program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(context.device));
    if (const auto& code = source.users_code) {
      fail(ErrorKind::kernel, "{}: kernel: {} does not compile:\n{}", code->place, code->file,
           users_messages(log, source.text, code->file));
    }
    fail(ErrorKind::device, "{} could not compile the kernels:\n{}", context.info.name, log);
  }
  return {program, before_zero(program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(context.device))};
}

std::optional<Compiled> load_serialised(const Context& context, const std::string& serialised,
                                        const std::string& options) {
  const std::string log = before_zero(serialised);
  if (log.size() + 1 >= serialised.size()) {
    return std::nullopt;
  }
  try {
    const std::vector<unsigned char> binary(serialised.begin() + std::ssize(log) + 1,
                                            serialised.end());
    const cl::Program program(context.context, {context.device}, {binary});
    program.build({context.device}, options.c_str());
    return Compiled{program, log};
  } catch (const cl::Error&) {
    return std::nullopt;
  }
}

bool try_to_cache(const storage::CacheFolder& cache, const std::string& key,
                  const Compiled& compiled) {
  try {
    cache.store(key, serialise(compiled));
    cache.keep_newest(most_cached_programs);
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

std::string serialise(const Compiled& compiled) {
  const std::vector<unsigned char> binary = compiled.program.getInfo<CL_PROGRAM_BINARIES>().at(0);
  return compiled.log + '\0' + std::string(binary.begin(), binary.end());
}

Compiled compile_source(const Context& context, const codegen::Code::Program& source,
                        const ExternalCompiler& external, const std::stop_token& stop) {
  const std::string options = build_options(context.device);
  const std::string key = fmt::format("{}\n{}\n{}", context.info.identity(), options, source.text);
  const storage::CacheFolder cache("programs-1");
  if (const std::optional<std::string> cached = cache.find(key)) {
    if (std::optional<Compiled> loaded = load_serialised(context, *cached, options)) {
      return *loaded;
    }
  }
  if (external) {
    if (auto loaded = load_serialised(context, external(context.info, source, stop), options)) {
      return *loaded;
    }
  }
  Compiled compiled = build_source(context, source, options);
  try_to_cache(cache, key, compiled);
  return compiled;
}

}  // namespace millrace::device
