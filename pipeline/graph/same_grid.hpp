#pragma once

#include <string>
#include <vector>

#include "core/image_info.hpp"

namespace millrace::graph {

/// The images that one stage combines, pixel for pixel.
class SameGrid {
 public:
  /// Throws ErrorKind::job, naming the difference, unless the image has the size, CRS and grid of
  /// those before it. What only one of two images states is no difference.
  void add(const std::string& name, const ImageInfo& info);

  /// Gives a result the georeferencing and pixel size that it lacks and another image has.
  void complete(Metadata& result) const;

 private:
  struct Member {
    std::string name;
    const ImageInfo* info;  ///< It must outlive this object.
  };

  std::vector<Member> members_;
};

}  // namespace millrace::graph
