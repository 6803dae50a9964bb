#pragma once

#include <string>
#include <vector>

#include "job/job.hpp"
#include "job/node.hpp"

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

}  // namespace millrace::job
