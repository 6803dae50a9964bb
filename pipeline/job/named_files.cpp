#include "job/named_files.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <regex>
#include <sstream>
#include <system_error>

#include "core/text.hpp"
#include "core/units.hpp"
#include "job/values.hpp"

namespace millrace::job {

stage::File read_named_file(const Node& path, const Request& request) {
  constexpr std::int64_t max_file_bytes = 16 * mib;
  if (!path.is_scalar() || path.text.empty() || path.text.find('\0') != std::string::npos) {
    refuse_value(path, "the path of a file");
  }
  const auto fence = request.fence_for(path);
  const std::filesystem::path file =
      (path.place.line > 0 && !fence ? request.folder : "") / path.text;
  if (fence) {
    fence->check(file, path.place.text());
  }
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(file, error);
  if (!error && size > max_file_bytes) {
    refuse(path.place, "{}: {} is larger than the limit of {}", path.key, in_quotes(file.string()),
           format_bytes(max_file_bytes));
  }
  std::string bytes(error ? 0 : size, 0);
  if (error || !std::ifstream(file, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
    refuse(path.place, "{}: cannot read {}: {}", path.key, in_quotes(file.string()),
           error ? error.message() : std::generic_category().message(errno));
  }
  return {file.string(), Blob(bytes)};
}

std::vector<double> read_numbers_file(const Node& path, const Request& request) {
  const stage::File file = read_named_file(path, request);
  static const std::regex line_end("\r\n?");
  std::istringstream lines(
      std::regex_replace(std::string(without_byte_order_mark(file.bytes.text())), line_end, "\n"));
  std::vector<double> numbers;
  Place place{file.name};
  for (std::string line; std::getline(lines, line);) {
    ++place.line;
    std::ranges::replace(line, ',', ' ');
    std::istringstream words(line.substr(0, line.find('#')));
    for (std::string word; words >> word;) {
      const std::optional<double> number = parse_number(word);
      if (!number || !std::isfinite(*number)) {
        refuse(place, "{} is no finite number; start a comment with #", in_quotes(word));
      }
      numbers.push_back(*number);
    }
  }
  if (numbers.empty()) {
    refuse(path.place, "{}: {} holds no number", path.key, in_quotes(file.name));
  }
  return numbers;
}

}  // namespace millrace::job
