#include "device/build_log.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <regex>
#include <sstream>

#include "plan/codegen/program_text.hpp"

namespace millrace::device {
namespace {

/// The number that stands just before the first `words`.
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

/// "FILE:LINE" for a line of `source`, by the last #line before it.
std::string place_of(int line, const std::string& source) {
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

/// NVIDIA's compiler ignores #line in its messages, and counts from the top of the whole source.
std::string with_line_directives(std::string log, const std::string& source) {
  static const std::regex counted(R"(<kernel>:(\d{1,9}))");
  std::string mended;
  for (std::smatch match; std::regex_search(log, match, counted); log = match.suffix()) {
    mended += match.prefix().str() + place_of(std::stoi(match[1]), source);
  }
  return mended + log;
}

}  // namespace

void read_build_log(std::string_view log, trace::Kernel& kernel) {
  const std::string heading = "entry function '";
  log.remove_prefix(std::min(log.find(heading + kernel.name + "'"), log.size()));
  log = log.substr(0, log.find(heading, 1));
  kernel.registers = number_before(log, " registers");
  kernel.spill_bytes = number_before(log, " bytes spill stores");
}

std::string users_messages(std::string log, const std::string& source, const std::string& file) {
  log = with_line_directives(log, source);
  constexpr std::string_view stand_in = codegen::users_file_name;
  for (std::size_t at = log.find(stand_in); at != std::string::npos;
       at = log.find(stand_in, at + file.size())) {
    log.replace(at, stand_in.size(), file);
  }
  // PoCL adds where in its own headers a macro was spelled.
  for (std::size_t at = log.find(" <Spelling="); at != std::string::npos;
       at = log.find(" <Spelling=")) {
    log.erase(at, std::min(log.find(">:", at), log.size()) + 1 - at);
  }
  return log.substr(0, log.find_last_not_of(" \n") + 1);
}

}  // namespace millrace::device
