// Reads a job's `stages`, and checks each stage's arguments against its declared parameters.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/registry.hpp"
#include "job/job.hpp"
#include "job/node.hpp"
#include "job/request.hpp"

namespace millrace::job {

/// The names of the images that a job has so far, in the order of their ImageIndex.
class ImageNames {
 public:
  /// An empty name adds an image that nothing can refer to. Refuses a name that is taken.
  void add(const std::string& name, const Place& place);
  /// Returns the image that the node names. Refuses any other value, listing the known names.
  ImageIndex find(const Node& node) const;
  std::size_t count() const { return names_.size(); }

 private:
  std::vector<std::string> names_;
};

/// Describes the values that a parameter takes: "a whole number from 1 to 50".
std::string accepted_values(const graph::Parameter& parameter);

/// Looks a stage up. Refuses an unknown name, listing the known ones.
const graph::Definition& find_stage(const graph::Registry& registry, std::string_view name,
                                    const Place& place);

/// Reads the items of `stages`. `images` starts with the inputs, and gains each stage's result.
std::vector<Stage> read_stages(const std::vector<Node>& items, const graph::Registry& registry,
                               const Request& request, ImageNames& images);

}  // namespace millrace::job
