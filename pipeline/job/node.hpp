#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <cstdint>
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

}  // namespace millrace::job
