// From a job's text to a tree of nodes: parsing the YAML, then substituting variables.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "core/units.hpp"
#include "job/node.hpp"
#include "job/request.hpp"

namespace millrace::job {

constexpr std::int64_t max_text_bytes = mib;

/// Throws ErrorKind::job if a job's text is longer than max_text_bytes.
void check_length(std::string_view text, std::string_view label);

/// Parses one document, and resolves its aliases and `<<` merges. `start` is the place of the first
/// line; if it has no line number, no node gets one. Throws ErrorKind::job.
Node parse_yaml(std::string_view text, const Place& start);

/// Bounds the memory of a tree, which a few nested aliases or variables could grow exponentially.
class ExpansionLimit {
 public:
  /// Counts a node and its descendants before they are copied to `where`. Throws past the limit.
  void add(const Node& node, const Place& where);
  void add(std::size_t bytes, const Place& where);

 private:
  std::int64_t bytes_ = 0;
};

/// A job's `vars`, with the overrides from `--set`.
class Variables {
 public:
  /// `declared` is the `vars` map. Each of its values may use the variables declared before it.
  Variables(const Node& declared, const Request::Settings& overrides);

  /// Replaces $name, ${name} and $$ in every value. A value that is one variable and nothing else
  /// becomes that variable's value, which may be a list or a map.
  void substitute(Node& node);

  /// Refuses a `--set` of a name that the job neither declares nor uses. Call this after the last
  /// substitute().
  void check_all_known() const;

 private:
  struct Variable {
    Node value;
    bool known = false;  ///< The job declares the variable or has used it.
  };

  const Node& use(std::string_view name, const Place& place);
  void interpolate(Node& scalar);
  /// The end of a message about an unknown variable.
  std::string hint() const;

  std::map<std::string, Variable, std::less<>> variables_;
  ExpansionLimit expansion_;
};

}  // namespace millrace::job
