#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graph/registry.hpp"
#include "job/batch.hpp"
#include "job/job.hpp"
#include "job/sandbox.hpp"

namespace millrace::job {

/// A job as a user gives it, unchecked: a file's text, and the command line's changes to it.
struct Request {
  using Settings = std::vector<std::pair<std::string, std::string>>;

  std::string text;
  std::string label = "job";     ///< Starts messages about the text.
  std::filesystem::path folder;  ///< What the text's paths are relative to.

  Settings inputs;  ///< Name and path. An empty name means the first input. Names may repeat.
  Settings input_options;  ///< "KEY" or "NAME.KEY", and its value.
  std::vector<std::string> stages;
  std::optional<std::filesystem::path> output;
  Settings output_options;
  Settings variables;
  Settings resources;  ///< By their keys in a job file.

  /// A server's. The paths that it does not trust are then relative to its root.
  std::shared_ptr<const RequestSandbox> sandbox;

  /// Null for a value that needs none.
  std::shared_ptr<const RequestSandbox> sandbox_for(const Node& node) const {
    return sandbox && !sandbox->trusts(node) ? sandbox : nullptr;
  }
};

/// Throws ErrorKind::job if the file cannot be read, is empty or is too large.
Request load_request(const std::filesystem::path& file);

/// Throws ErrorKind::job with the place, the value and the remedy.
Batch check_batch(const Request& request, const graph::Registry& registry,
                  const FileQueries& facts = {});

/// The first item of check_batch().
Job check(const Request& request, const graph::Registry& registry);

}  // namespace millrace::job
