#pragma once

#include <string>
#include <string_view>
#include <vector>
#include "graph/registry.hpp"
#include "job/job.hpp"
#include "job/node.hpp"
#include "job/request.hpp"

namespace millrace::job {

/// The images of a job so far, in the order of their ImageIndex.
class ImageNames {
 public:
  /// An empty name adds an image that nothing can refer to. Refuses a name that is taken.
  void add(const std::string& name, const Place& place);
  /// The image that the node names. Refuses any other value, listing the names.
  ImageIndex find(const Node& node) const;
  std::size_t count() const { return names_.size(); }

 private:
  std::vector<std::string> names_;
};

/// The values that a parameter takes, in words: "a whole number from 1 to 50".
std::string accepted_values(const graph::Parameter& parameter);

/// What the values of parameters may refer to.
struct Surroundings {
  const ImageNames& images;
  const Request& request;
};

/// Checks what follows a stage's name: nothing, a map of parameters, or the first one's value.
graph::Arguments read_arguments(const Node& node, const graph::Definition& definition,
                                const Surroundings& surroundings);

/// Refuses a name that the registry lacks, listing those that it has.
const graph::Definition& find_stage(const graph::Registry& registry, std::string_view name,
                                    const Place& place);

/// `images` holds the inputs, and gains the result of each step.
std::vector<Stage> read_steps(const std::vector<Node>& items, const graph::Registry& registry,
                              const Request& request, ImageNames& images);

}  // namespace millrace::job
