#include "device/build_log.hpp"

#include <algorithm>
#include <charconv>
#include <optional>

#include "codegen/program_text.hpp"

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

}  // namespace

void read_build_log(std::string_view log, trace::Kernel& kernel) {
  const std::string heading = "entry function '";
  log.remove_prefix(std::min(log.find(heading + kernel.name + "'"), log.size()));
  log = log.substr(0, log.find(heading, 1));
  kernel.registers = number_before(log, " registers");
  kernel.spill_bytes = number_before(log, " bytes spill stores");
}

std::string users_messages(std::string log, const std::string& file) {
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
