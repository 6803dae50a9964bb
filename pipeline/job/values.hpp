// Each reader takes a node as one type, or throws ErrorKind::job with its place, key and value.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "job/node.hpp"

namespace millrace::job {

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
