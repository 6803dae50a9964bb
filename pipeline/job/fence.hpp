#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "job/node.hpp"

namespace millrace::job {

/// The job is refused for what it would reach, not for a mistake in it.
class Forbidden : public Error {
 public:
  explicit Forbidden(const std::string& message) : Error(ErrorKind::job, message) {}
};

/// What a server lets a request reach. Its folders are absolute and hold no link.
struct Fence {
  std::filesystem::path root;                 ///< It must be the working directory.
  std::vector<std::filesystem::path> closed;  ///< Parts of the root that are not to be reached.
  std::filesystem::path own_folder;           ///< Open to this request, wherever it is. Optional.
  bool trusts_text = false;  ///< The job's text is a preset, and only the changes are a client's.
  bool allows_code = false;
  std::vector<std::string> loaders;  ///< See ReadOptions::allowed_loaders.

  /// Whether the value is all the preset's own, but for numbers.
  bool trusts(const Node& node) const {
    return trusts_text && node.place.line > 0 && !node.has_set_text;
  }

  /// Throws Forbidden if the path, which need not exist, is outside at any of its steps. It may
  /// then not come back either, or the answer would tell what exists out there.
  void check(const std::filesystem::path& path, std::string_view place) const;
};

}  // namespace millrace::job
