#pragma once

#include <filesystem>
#include <map>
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

/// A job as a user gives it, unchecked: the text of a job file, and overrides from the command line
/// or from a server's client.
struct Request {
  using Settings = std::vector<std::pair<std::string, std::string>>;

  std::string text;
  std::string label = "job";     ///< The name of the text in messages.
  std::filesystem::path folder;  ///< The folder that paths in the text are relative to.

  Settings inputs;  ///< -i: name and path. An empty name means the first input. Names may repeat.
  Settings input_options;                       ///< -I: "KEY" or "NAME.KEY", and its value.
  std::vector<std::string> stages;              ///< -s: stages to append, in YAML.
  std::optional<std::filesystem::path> output;  ///< -o
  Settings output_options;                      ///< -O
  Settings variables;                           ///< --set
  Settings resources;                           ///< Resource flags, by their keys in a job file.

  /// The inputs that the caller holds, by their names in `inputs`, which gives each a stand-in
  /// path.
  std::map<std::string, CallersImage> callers_images;
  /// The output, if it is in memory. `output` gives it a stand-in path.
  std::optional<ArrayRegion> output_region;

  /// Set only by a server. Paths that the sandbox does not trust are relative to its root.
  std::shared_ptr<const RequestSandbox> sandbox;

  /// The sandbox that confines the path in `node`. Null if there is none, or if it trusts the path.
  std::shared_ptr<const RequestSandbox> sandbox_for(const Node& node) const {
    return sandbox && !sandbox->trusts(node) ? sandbox : nullptr;
  }
};

/// Reads a job file. Throws ErrorKind::job if it cannot be read, is empty or is too large.
Request load_request(const std::filesystem::path& file);

/// Parses and checks a request. Throws ErrorKind::job with a message that gives the place, the
/// value and the remedy.
JobTemplate check_template(const Request& request, const graph::Registry& registry);

/// As check_template(), and finds the job's input files.
Batch check_batch(const Request& request, const graph::Registry& registry,
                  const FileQueries& queries = {});

/// Returns the job of the first item of check_batch().
Job check(const Request& request, const graph::Registry& registry);

}  // namespace millrace::job
