// The tree of a job's YAML, and readers that turn its values into checked C++ values.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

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

/// Where a value was written: a line of a file, or a flag.
struct Place {
  std::string_view label;  ///< A file's name or a flag. It lives as long as the Request.
  int line = 0;            ///< From 1; 0 on the command line, which has no lines.

  std::string text() const;
};

/// A YAML value. Scalars stay text until a reader knows which type it wants.
struct Node {
  enum class Kind { null, scalar, list, map };
  /// What variables from `--set` have put into a value, from the least dangerous to the most.
  enum class Substituted { nothing, numbers, text };

  Kind kind = Kind::null;
  Place place;
  std::string key;  ///< The node's key in its map. Messages call the node by this.
  std::string text;
  bool quoted = false;
  Substituted substituted = Substituted::nothing;
  std::vector<Node> children;  ///< In the order written. A map's children have unique keys.

  static Node scalar(Place place, std::string key, std::string text);

  bool is_null() const { return kind == Kind::null; }
  bool is_scalar() const { return kind == Kind::scalar; }
  bool is_list() const { return kind == Kind::list; }
  bool is_map() const { return kind == Kind::map; }

  /// Returns the map's entry with this key, or null.
  const Node* find(std::string_view name) const;
  /// Adds an entry to the map, or replaces the one with the same key.
  void set(Node entry);
  Node renamed(std::string name) const;
};

/// Throws ErrorKind::job, with a message that starts with the place.
template <typename... Values>
[[noreturn]] void refuse(const Place& place, fmt::format_string<Values...> message,
                         Values&&... values) {
  fail(ErrorKind::job, "{}: {}", place.text(),
       fmt::format(message, std::forward<Values>(values)...));
}

/// Throws ErrorKind::job with the message "KEY must be EXPECTED, not VALUE".
[[noreturn]] void refuse_value(const Node& node, std::string_view expected);

/// Text pasted from a web page often has no-break spaces, which look like ordinary ones.
constexpr std::string_view no_break_space = "\u00a0";

/// Quotes a user's text for a message, escaping control characters and truncating a long text.
std::string in_quotes(std::string_view any_text);

/// Joins words as "a, b, c".
template <typename Words>
std::string comma_list(const Words& words) {
  return fmt::to_string(fmt::join(words, ", "));
}

/// The keys that a map may have, or the values that a choice may take.
using Keywords = std::vector<std::string_view>;

/// The numbers that a value may take.
struct Range {
  double minimum = -std::numeric_limits<double>::infinity();
  double maximum = std::numeric_limits<double>::infinity();
  bool above_minimum = false;  ///< The minimum itself is out of range.

  bool contains(double value) const;
  /// Appends the bounds to `noun`: "a number from 1 to 50".
  std::string describe(std::string_view noun) const;
};

/// Parses a decimal number, "nan" or "inf", whatever the locale. Empty for any other text.
std::optional<double> parse_number(std::string_view text);
/// Parses a whole number in the range. Empty for any other text.
std::optional<int> parse_count(std::string_view text, const Range& range);

/// The length of the name that starts the text: ASCII letters, _ and, after the first, digits.
std::size_t name_length(std::string_view text);
bool is_name(std::string_view text);

// Each reader converts a node to one type, or throws ErrorKind::job with its place, key and value.
double read_number(const Node& node, const Range& range);
std::int64_t read_integer(const Node& node, const Range& range);
std::int64_t read_bytes(const Node& node);
bool read_bool(const Node& node);
std::string read_text(const Node& node);
std::string read_name(const Node& node);
/// Returns the index of the node's text in `choices`.
std::size_t read_choice(const Node& node, const Keywords& choices);
/// A value that is left empty counts as an empty map.
Node read_map(const Node& node);
/// A value that is left empty counts as an empty list.
std::vector<Node> read_list(const Node& node, std::size_t max_size);

/// Refuses any key that is not in `keys`, saying `OWNER has no NOUN "key"; it takes ...`.
void check_keys(const Node& map, const Keywords& keys, std::string_view owner,
                std::string_view noun = "key");

}  // namespace millrace::job
