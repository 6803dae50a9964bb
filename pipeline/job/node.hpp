// Each reader takes a node as one type, or throws ErrorKind::job with its place, key and value.
#pragma once

#include <fmt/format.h>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include "core/error.hpp"

namespace millrace::job {

/// Where something was written.
struct Place {
  std::string_view label;  ///< A file's name or a flag. It lives as long as the Request.
  int line = 0;            ///< From 1; 0 on the command line, which has no lines.

  std::string text() const;
};

/// A YAML value. Scalars stay text until a reader knows which type it wants.
struct Node {
  enum class Kind { null, scalar, list, map };
  /// What `--set` has put into a value.
  enum class Set { nothing, numbers, text };

  Kind kind = Kind::null;
  Place place;
  std::string key;  ///< Its key in the map that holds it. Messages call it by this.
  std::string text;
  bool quoted = false;
  Set set_part = Set::nothing;
  std::vector<Node> children;  ///< In the order written. Those of a map have unique keys.

  static Node scalar(Place place, std::string key, std::string text);

  bool is_null() const { return kind == Kind::null; }
  bool is_scalar() const { return kind == Kind::scalar; }
  bool is_list() const { return kind == Kind::list; }
  bool is_map() const { return kind == Kind::map; }

  /// Null if the map has no such key.
  const Node* find(std::string_view name) const;
  /// Adds an entry to the map, or replaces the one with that key.
  void set(Node entry);
  Node renamed(std::string name) const;
};

/// Bounds the memory of a tree, since a few aliases or variables can multiply it without end.
class GrowthLimit {
 public:
  /// Counts a node and all that it holds, before it is copied to `where`.
  void add(const Node& node, const Place& where);
  void add(std::size_t bytes, const Place& where);

 private:
  std::int64_t bytes_ = 0;
};

template <typename... Values>
[[noreturn]] void refuse(const Place& place, fmt::format_string<Values...> message,
                         Values&&... values) {
  fail(ErrorKind::job, "{}: {}", place.text(),
       fmt::format(message, std::forward<Values>(values)...));
}

/// Text pasted from a web page often has these, and they look like spaces.
constexpr std::string_view no_break_space = "\u00a0";

/// A user's text for a message: in quotes, on one line, and cut if it is long.
std::string in_quotes(std::string_view text);

/// "a, b, c"
template <typename Words>
std::string comma_list(const Words& words) {
  std::string list;
  for (const auto& word : words) {
    list += list.empty() ? "" : ", ";
    list += word;
  }
  return list;
}

/// The words that may stand in some place.
struct Vocabulary {
  std::vector<std::string_view> supported;
};

struct Range {
  double minimum = -std::numeric_limits<double>::infinity();
  double maximum = std::numeric_limits<double>::infinity();
  bool above_minimum = false;  ///< The minimum itself is out of range.

  bool contains(double value) const;
  /// `noun` with its bounds: "a number from 1 to 50".
  std::string describe(std::string_view noun) const;
};

/// `expected` completes "KEY must be ...".
[[noreturn]] void refuse_value(const Node& node, std::string_view expected);

/// Decimal, whatever the locale; "nan" and "inf" too. Empty if the text is no number.
std::optional<double> parse_number(std::string_view text);
/// Empty unless the text is a whole number in the range.
std::optional<int> parse_count(std::string_view text, const Range& range);

/// The length of the name that starts the text: ASCII letters, _ and, after the first, digits.
std::size_t name_length(std::string_view text);
bool is_name(std::string_view text);

double read_number(const Node& node, const Range& range);
std::int64_t read_integer(const Node& node, const Range& range);
std::int64_t read_bytes(const Node& node);
bool read_flag(const Node& node);
std::string read_name(const Node& node);
/// The word's index among the supported ones.
std::size_t read_choice(const Node& node, const Vocabulary& words);
/// A value that is left empty is an empty map.
Node read_map(const Node& node);
/// The items of a list of at most `limit`. A value that is left empty has none.
std::vector<Node> read_list(const Node& node, std::size_t limit);

/// Refuses any other key: `OWNER has no NOUN "key"; it takes ...`.
void check_keys(const Node& map, const Vocabulary& keys, std::string_view owner,
                std::string_view noun = "key");

}  // namespace millrace::job
