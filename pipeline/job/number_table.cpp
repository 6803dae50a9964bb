#include "job/number_table.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <regex>
#include <sstream>
#include <string>
#include <string_view>

#include "core/text.hpp"
#include "job/node.hpp"

namespace millrace::job {
namespace {

/// Whether the text starts with a spreadsheet's error value, such as #N/A or #DIV/0!.
bool starts_with_error_value(std::string_view text) {
  static const std::regex error_value(R"(#(N/[A-Z]|NV|[A-Z][A-Z0-9/_]*[!?])\s*([,;\t"]|$))");
  constexpr std::size_t max_error_bytes = 32;
  text = text.substr(0, max_error_bytes);
  return std::regex_search(text.begin(), text.end(), error_value,
                           std::regex_constants::match_continuous);
}

/// Strips a comment from a line. A # starts one, unless it starts an error value or a cell's text.
std::string_view without_comment(std::string_view line) {
  for (std::size_t at = line.find('#'); at != std::string_view::npos; at = line.find('#', at + 1)) {
    const bool starts_cell =
        at > 0 && std::string_view(",;\"").find(line[at - 1]) != std::string_view::npos &&
        !trimmed(line.substr(at + 1, 1)).empty();
    if (starts_cell) {
      break;
    }
    if (!starts_with_error_value(line.substr(at))) {
      return line.substr(0, at);
    }
  }
  return line;
}

std::vector<std::string_view> table_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    lines.push_back(without_comment(text.substr(0, end)));
    text.remove_prefix(std::min(end + (text.substr(end, 2) == "\r\n" ? 2 : 1), text.size()));
  }
  return lines;
}

/// Detects the separator. Semicolons and tabs win over commas, which may then be decimal commas.
char cell_separator(const std::vector<std::string_view>& lines) {
  char separator = ',';
  for (const std::string_view line : lines) {
    if (line.find(';') != std::string_view::npos) {
      return ';';
    }
    const std::string_view text = trimmed(line);
    for (std::size_t at = text.find('\t'); at != std::string_view::npos;
         at = text.find('\t', at + 1)) {
      if (std::string_view(", \t").find(text[at - 1]) == std::string_view::npos &&
          text[at + 1] != ',') {
        separator = '\t';
      }
    }
  }
  return separator;
}

std::vector<std::string_view> cells_of(std::string_view line, char separator) {
  std::vector<std::string_view> cells;
  std::size_t start = 0;
  bool is_quoted = false;
  for (std::size_t at = 0; at <= line.size(); ++at) {
    if (at == line.size() || (line[at] == separator && !is_quoted)) {
      cells.push_back(trimmed(line.substr(start, at - start)));
      start = at + 1;
    } else if (line[at] == '"') {
      is_quoted = !is_quoted;
    }
  }
  return cells;
}

class TableParser {
 public:
  explicit TableParser(const graph::File& file)
      : file_(file),
        lines_(table_lines(without_byte_order_mark(file.bytes.text()))),
        separator_(cell_separator(lines_)),
        has_decimal_commas_(separator_ != ',' && any_line_has(',') && !any_line_has('.')) {}

  std::vector<double> parse() && {
    for (std::size_t index = 0; index < lines_.size(); ++index) {
      add_line({file_.name, static_cast<int>(index + 1)}, cells_of(lines_[index], separator_));
    }
    if (numbers_.empty()) {
      fail(ErrorKind::job, "{} holds no number", in_quotes(file_.name));
    }
    return std::move(numbers_);
  }

 private:
  /// The range of a line's cells that remains without its indent and its trailing separators.
  struct FilledCells {
    Place place;
    std::size_t first = 0;
    std::size_t end = 0;
  };

  bool any_line_has(char character) const {
    return std::ranges::any_of(lines_, [=](std::string_view line) {
      return line.find(character) != std::string_view::npos;
    });
  }

  [[noreturn]] static void refuse_empty(const Place& place, std::size_t cell) {
    refuse(place, "cell {} is empty; give it a number", cell + 1);
  }

  void add_line(const Place& place, const std::vector<std::string_view>& cells) {
    FilledCells filled{place, 0, cells.size()};
    while (filled.end > 0 && cells[filled.end - 1].empty()) {
      --filled.end;
    }
    if (filled.end == 0) {
      return;
    }
    while (separator_ == '\t' && cells[filled.first].empty()) {
      ++filled.first;
    }
    check_same_columns(filled, cells.size());
    for (std::size_t cell = filled.first; cell < filled.end; ++cell) {
      add_cell(place, cell, cells[cell]);
    }
  }

  /// Tabs may indent a line, and separators may end it. But if another line of as many cells fills
  /// those columns, the empty cells are gaps in a table.
  void check_same_columns(const FilledCells& line, std::size_t cell_count) {
    const FilledCells& other = first_line_by_cell_count_.emplace(cell_count, line).first->second;
    if (line.first != other.first) {
      refuse_empty((line.first > other.first ? line : other).place,
                   std::min(line.first, other.first));
    }
    if (line.end != other.end) {
      refuse_empty((line.end < other.end ? line : other).place, std::min(line.end, other.end));
    }
  }

  void add_cell(const Place& place, std::size_t cell, std::string_view text) {
    const bool is_quoted = text.size() > 1 && text.starts_with('"') && text.ends_with('"');
    std::string content(is_quoted ? trimmed(text.substr(1, text.size() - 2)) : text);
    if (content.empty()) {
      refuse_empty(place, cell);
    }
    if (has_decimal_commas_) {
      std::ranges::replace(content, ',', '.');
    }
    // Spaces separate numbers too, but in a spreadsheet's cell they may group a number's digits.
    if (is_quoted || separator_ != ',') {
      add_number(place, cell, content, text);
      return;
    }
    std::istringstream words(content);
    for (std::string word; words >> word;) {
      add_number(place, cell, word, word);
    }
  }

  void add_number(const Place& place, std::size_t cell, std::string_view text,
                  std::string_view as_written) {
    const std::optional<double> number = parse_number(text);
    if (!number || !std::isfinite(*number)) {
      refuse(place, "cell {} holds {}, which is no finite number; start a comment with \"# \"",
             cell + 1, in_quotes(as_written));
    }
    numbers_.push_back(*number);
  }

  const graph::File& file_;
  std::vector<std::string_view> lines_;
  char separator_;
  bool has_decimal_commas_;
  std::map<std::size_t, FilledCells> first_line_by_cell_count_;
  std::vector<double> numbers_;
};

}  // namespace

std::vector<double> parse_number_table(const graph::File& file) {
  return TableParser(file).parse();
}

}  // namespace millrace::job
