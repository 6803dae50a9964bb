#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>
#include "core/path_sandbox.hpp"
#include "job/node.hpp"

namespace millrace::job {

/// The job is refused for what it would reach, not for a mistake in it.
class Forbidden : public Error {
 public:
  explicit Forbidden(const std::string& message) : Error(ErrorKind::job, message) {}
};

/// The job is refused for its size.
class TooLarge : public Error {
 public:
  explicit TooLarge(const std::string& message) : Error(ErrorKind::job, message) {}
};

/// For a server's job, whose every path it keeps in memory and in a report. Throws TooLarge.
void check_served_size(std::size_t files, std::size_t path_bytes, std::string_view place);

/// What a server lets a request reach and do.
struct RequestSandbox : PathSandbox {
  bool trusts_text = false;  ///< The job's text is a preset, and only the changes are a client's.
  bool allows_code = false;
  std::vector<std::string> loaders;  ///< See ReadOptions::allowed_loaders.

  /// Whether the value is the preset's own, but for what is `harmless` in it.
  bool trusts(const Node& node, Node::Set harmless = Node::Set::nothing) const {
    return trusts_text && node.place.line > 0 && node.set_part <= harmless;
  }

  /// Throws Forbidden if the path, which need not exist, is outside at any of its steps. It may
  /// then not come back either, or the answer would tell what exists out there.
  void check(const std::filesystem::path& path, std::string_view place) const;
};

}  // namespace millrace::job
