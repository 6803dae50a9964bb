#pragma once

#include <string>
#include <vector>

#include "core/image_info.hpp"

namespace millrace::graph {

/// Whether two images of one size have the same CRS and transform, as far as both state them.
bool is_on_same_grid(const ImageInfo& one, const ImageInfo& other);

/// Checks that the images which a stage combines pixel for pixel lie on the same grid.
class SameGrid {
 public:
  /// Throws ErrorKind::job, naming the difference, unless the image has the size, CRS and grid of
  /// those added before. A property that only one of two images states is not compared.
  void add(const std::string& name, const ImageInfo& info);

  /// Gives a result the georeferencing and pixel size that it lacks and another image has.
  void complete(Metadata& result) const;

 private:
  struct Member {
    std::string name;
    const ImageInfo* info;  ///< Must outlive the SameGrid.
  };

  std::vector<Member> members_;
};

}  // namespace millrace::graph
