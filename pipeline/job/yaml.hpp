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

/// Reads one document, with its aliases and `<<` merges resolved. `start` is the place of its
/// first line; if that has no line number, no node has. Throws ErrorKind::job.
Node parse_yaml(std::string_view text, const Place& start);

/// A job's `vars`, as `--set` has changed them.
class Variables {
 public:
  /// `declared` is the `vars` map. Its values may use the variables before them.
  Variables(const Node& declared, const Request::Settings& settings);

  /// Replaces $name, ${name} and $$ in every value. A value that is one variable and nothing else
  /// becomes that variable's value, which may be a list or a map.
  void substitute(Node& node);

  /// Refuses a `--set` of a name that the job neither declares nor uses. Call it last.
  void check_all_known() const;

 private:
  struct Variable {
    Node value;
    bool known = false;  ///< The job declares it or has used it.
  };

  const Node& use(std::string_view name, const Place& place);
  void expand(Node& scalar);
  std::string remedy() const;

  std::map<std::string, Variable, std::less<>> variables_;
  GrowthLimit growth_;
};

}  // namespace millrace::job
