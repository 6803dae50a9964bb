#include "device/compiler.hpp"
#include <fmt/format.h>
#include <algorithm>
#include <charconv>
#include <memory>
#include <optional>
#include <regex>
#include <sstream>
#include "core/error.hpp"
#include "plan/codegen/program_text.hpp"
#include "storage/cache_folder.hpp"

namespace millrace::device {
namespace {

/// Parses the number just before the first occurrence of `words`.
std::optional<int> number_before(std::string_view text, std::string_view words) {
  const std::size_t end = text.find(words);
  if (end == std::string_view::npos) {
    return std::nullopt;
  }
  text = text.substr(0, end);
  text.remove_prefix(text.find_last_not_of("0123456789") + 1);
  int number = 0;
  const bool is_number = std::from_chars(text.begin(), text.end(), number).ec == std::errc();
  return is_number ? std::optional(number) : std::nullopt;
}

/// Returns "FILE:LINE" for a line of `source`, according to the last #line directive before it.
std::string source_location_of(int line, const std::string& source) {
  static const std::regex directive(R"re(#line (\d{1,9}) "([^"]{1,999})")re");
  std::string file = "<kernel>";
  int offset = 0;
  std::istringstream lines(source);
  std::string text;
  for (int number = 1; number < line && std::getline(lines, text); ++number) {
    if (std::smatch match; std::regex_match(text, match, directive)) {
      offset = std::stoi(match[1]) - (number + 1);
      file = match[2];
    }
  }
  return fmt::format("{}:{}", file, line + offset);
}

/// Applies the source's #line directives to the log, since NVIDIA's compiler ignores them.
std::string with_line_directives(std::string log, const std::string& source) {
  static const std::regex raw_location(R"(<kernel>:(\d{1,9}))");
  std::string rewritten;
  for (std::smatch match; std::regex_search(log, match, raw_location); log = match.suffix()) {
    rewritten += match.prefix().str() + source_location_of(std::stoi(match[1]), source);
  }
  return rewritten + log;
}

constexpr std::size_t max_cached_programs = 256;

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

BuiltProgram build_source(const Context& context, const codegen::Code::Program& source,
                          const std::string& options) {
  const cl::Program program(context.handle, source.text);
  try {
    program.build({context.device}, options.c_str());
  } catch (const cl::BuildError& error) {
    if (error.err() != CL_BUILD_PROGRAM_FAILURE) {
      throw;
    }
    const std::string log = before_zero(program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(context.device));
    if (const auto& code = source.users_code) {
      fail(ErrorKind::kernel, "{}: kernel: {} does not compile:\n{}", code->place, code->file,
           log_for_user(log, source.text, code->file));
    }
    fail(ErrorKind::device, "{} could not compile the kernels:\n{}", context.info.name, log);
  }
  return {program, before_zero(program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(context.device))};
}

std::optional<BuiltProgram> load_serialised(const Context& context, const std::string& serialised,
                                            const std::string& options) {
  const std::string log = before_zero(serialised);
  if (log.size() + 1 >= serialised.size()) {
    return std::nullopt;
  }
  try {
    const std::vector<unsigned char> binary(serialised.begin() + std::ssize(log) + 1,
                                            serialised.end());
    const cl::Program program(context.handle, {context.device}, {binary});
    program.build({context.device}, options.c_str());
    return BuiltProgram{program, log};
  } catch (const cl::Error&) {
    return std::nullopt;
  }
}

bool try_to_cache(const storage::CacheFolder& cache, const std::string& key,
                  const BuiltProgram& built) {
  try {
    cache.store(key, serialise(built));
    cache.keep_newest(max_cached_programs);
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

void read_build_log(std::string_view log, trace::Kernel& kernel) {
  const std::string heading = "entry function '";
  log.remove_prefix(std::min(log.find(heading + kernel.name + "'"), log.size()));
  log = log.substr(0, log.find(heading, 1));
  kernel.registers = number_before(log, " registers");
  kernel.spill_bytes = number_before(log, " bytes spill stores");
}

std::string log_for_user(std::string log, const std::string& source, const std::string& file) {
  log = with_line_directives(log, source);
  constexpr std::string_view placeholder = codegen::users_file_name;
  for (std::size_t at = log.find(placeholder); at != std::string::npos;
       at = log.find(placeholder, at + file.size())) {
    log.replace(at, placeholder.size(), file);
  }
  // PoCL adds where in its own headers a macro was spelled.
  for (std::size_t at = log.find(" <Spelling="); at != std::string::npos;
       at = log.find(" <Spelling=")) {
    log.erase(at, std::min(log.find(">:", at), log.size()) + 1 - at);
  }
  return log.substr(0, log.find_last_not_of(" \n") + 1);
}

std::string serialise(const BuiltProgram& built) {
  const std::vector<unsigned char> binary = built.program.getInfo<CL_PROGRAM_BINARIES>().at(0);
  return built.log + '\0' + std::string(binary.begin(), binary.end());
}

BuiltProgram compile_source(const Context& context, const codegen::Code::Program& source,
                            const ExternalCompiler& external, std::atomic<int>& running_builds,
                            const std::stop_token& stop) {
  const std::string options = build_options(context.device);
  const std::string key = fmt::format("{}\n{}\n{}", context.info.identity(), options, source.text);
  const storage::CacheFolder cache("programs-1");
  if (const std::optional<std::string> cached = cache.find(key)) {
    if (std::optional<BuiltProgram> loaded = load_serialised(context, *cached, options)) {
      return *loaded;
    }
  }
  const bool is_driver_busy = running_builds++ > 0;
  const std::unique_ptr<std::atomic<int>, void (*)(std::atomic<int>*)> counted(
      &running_builds, [](std::atomic<int>* count) { --*count; });
  if (external && (is_driver_busy || context.info.type == "cpu")) {
    if (auto loaded = load_serialised(context, external(context.info, source, stop), options)) {
      return *loaded;
    }
  }
  BuiltProgram built = build_source(context, source, options);
  try_to_cache(cache, key, built);
  return built;
}

}  // namespace millrace::device
