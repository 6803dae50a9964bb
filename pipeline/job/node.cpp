#include "job/node.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>

#include "core/units.hpp"
#include "core/url.hpp"

namespace millrace::job {
namespace {

bool contains_word(std::span<const std::string_view> words, std::string_view word) {
  return std::ranges::find(words, word) != words.end();
}

std::string describe_value(const Node& node) {
  if (node.is_list() && !node.children.empty()) {
    return fmt::format("a list of {}", node.children.size());
  }
  if (node.is_map()) {
    return "a map";
  }
  return node.is_scalar() ? in_quotes(node.text) : "empty";
}

}  // namespace

std::string Place::text() const {
  return line == 0 ? std::string(label) : fmt::format("{}:{}", label, line);
}

Node Node::scalar(Place place, std::string key, std::string text) {
  return {.kind = Kind::scalar, .place = place, .key = std::move(key), .text = std::move(text)};
}

const Node* Node::find(std::string_view name) const {
  const auto found = std::ranges::find(children, name, &Node::key);
  return found == children.end() ? nullptr : &*found;
}

void Node::set(Node entry) {
  std::erase_if(children, [&](const Node& child) { return child.key == entry.key; });
  children.push_back(std::move(entry));
}

Node Node::renamed(std::string name) const {
  Node copy = *this;
  copy.key = std::move(name);
  return copy;
}

std::string in_quotes(std::string_view any_text) {
  const std::string text = is_url(any_text) ? shown_path(any_text) : std::string(any_text);
  constexpr std::size_t max_bytes = 200;
  std::string shown;
  for (const char character : text.substr(0, max_bytes)) {
    const auto code = static_cast<unsigned char>(character);
    const bool is_control = code < ' ' || code == 0x7f;
    shown += is_control ? fmt::format("\\x{:02x}", code) : std::string(1, character);
  }
  for (std::size_t at = 0; (at = shown.find(no_break_space, at)) != std::string::npos;) {
    shown.replace(at, no_break_space.size(), "\\u00a0");
  }
  return fmt::format("\"{}{}\"", shown, text.size() > max_bytes ? "..." : "");
}

bool Range::contains(double value) const {
  return std::isfinite(value) && (above_minimum ? value > minimum : value >= minimum) &&
         value <= maximum;
}

std::string Range::describe(std::string_view noun) const {
  const bool has_maximum = std::isfinite(maximum);
  if (!std::isfinite(minimum)) {
    return has_maximum ? fmt::format("{} up to {}", noun, maximum) : std::string(noun);
  }
  if (above_minimum) {
    return has_maximum ? fmt::format("{} above {} and up to {}", noun, minimum, maximum)
                       : fmt::format("{} above {}", noun, minimum);
  }
  return has_maximum ? fmt::format("{} from {} to {}", noun, minimum, maximum)
                     : fmt::format("{} from {} up", noun, minimum);
}

std::optional<int> parse_count(std::string_view text, const Range& range) {
  const std::optional<double> value = parse_number(text);
  if (!value || !range.contains(*value) || *value != std::floor(*value)) {
    return std::nullopt;
  }
  return static_cast<int>(*value);
}

void refuse_value(const Node& node, std::string_view expected) {
  refuse(node.place, "{} must be {}, not {}", node.key, expected, describe_value(node));
}

std::optional<double> parse_number(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) {
    text.remove_prefix(1);
  }
  if (text.starts_with('.') && is_name(text.substr(1))) {
    text.remove_prefix(1);  // YAML writes .nan and .inf.
  }
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || text.starts_with('-')) {
    return std::nullopt;
  }
  return negative ? -value : value;
}

std::size_t name_length(std::string_view text) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto in_name = [&](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || is_digit(c);
  };
  if (text.empty() || is_digit(text.front())) {
    return 0;
  }
  return std::ranges::find_if_not(text, in_name) - text.begin();
}

bool is_name(std::string_view text) {
  return !text.empty() && name_length(text) == text.size();
}

double read_number(const Node& node, const Range& range) {
  const std::optional<double> value = parse_number(node.text);
  if (!value || !range.contains(*value)) {
    refuse_value(node, range.describe("a number"));
  }
  return *value;
}

std::int64_t read_integer(const Node& node, const Range& range) {
  constexpr double largest_exact = 0x1p53;
  const std::optional<double> value = parse_number(node.text);
  if (!value || !range.contains(*value) || *value != std::floor(*value)) {
    refuse_value(node, range.describe("a whole number"));
  }
  if (std::abs(*value) > largest_exact) {
    refuse_value(node, "a whole number of at most 15 digits");
  }
  return static_cast<std::int64_t>(*value);
}

std::int64_t read_bytes(const Node& node) {
  const std::optional<std::int64_t> bytes = parse_bytes(node.text);
  if (!bytes || *bytes == 0) {
    refuse_value(node, "a size above 0, such as 256MiB, 1.5 GB or 268222464");
  }
  return *bytes;
}

bool read_bool(const Node& node) {
  using Spellings = std::array<std::string_view, 9>;
  constexpr Spellings yes{"true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON"};
  constexpr Spellings no{"false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF"};
  if (contains_word(yes, node.text)) {
    return true;
  }
  if (!contains_word(no, node.text)) {
    refuse_value(node, "true or false");
  }
  return false;
}

std::string read_text(const Node& node) {
  if (!node.is_scalar()) {
    refuse_value(node, "a text");
  }
  return node.text;
}

std::string read_name(const Node& node) {
  if (!is_name(node.text)) {
    refuse_value(node, "a name of letters, digits and _ that starts with no digit");
  }
  return node.text;
}

std::size_t read_choice(const Node& node, const Keywords& choices) {
  const auto found = std::ranges::find(choices, node.text);
  if (found == choices.end()) {
    refuse_value(node, "one of " + comma_list(choices));
  }
  return found - choices.begin();
}

Node read_map(const Node& node) {
  if (!node.is_map() && !node.is_null()) {
    refuse_value(node, "a map of keys and values");
  }
  Node map = node;
  map.kind = Node::Kind::map;
  return map;
}

std::vector<Node> read_list(const Node& node, std::size_t max_size) {
  if (!node.is_list() && !node.is_null()) {
    refuse_value(node, "a list, with \"- \" before each item");
  }
  if (node.children.size() > max_size) {
    refuse_value(node, fmt::format("a list of at most {}", max_size));
  }
  return node.children;
}

void check_keys(const Node& map, const Keywords& keys, std::string_view owner,
                std::string_view noun) {
  for (const Node& entry : map.children) {
    if (!contains_word(keys, entry.key)) {
      refuse(entry.place, "{} has no {} {}; it takes {}", owner, noun, in_quotes(entry.key),
             keys.empty() ? "none" : comma_list(keys));
    }
  }
}

}  // namespace millrace::job
