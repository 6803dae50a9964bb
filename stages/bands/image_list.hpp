#pragma once

#include <span>
#include <vector>

#include "stage/context.hpp"

// What stages of a list of `images` share.
namespace millrace::stages {

struct ImageList {
  std::vector<const stage::Image*> images;
  /// The first one's description, with a type that holds the values of all, the largest white, and
  /// the georeferencing that any has.
  stage::Image common;
};

/// Throws ErrorKind::job unless the images are on one grid.
ImageList listed_images(const stage::Context& context);

/// Gives `result` one nodata value for all the images, and warns if a valid sample may have it.
void choose_nodata(stage::Context& context, const ImageList& list, ImageInfo& result);

/// A node with the bands of all the images, in order.
stage::NodeId add_joined(stage::Context& context, std::span<const stage::Image* const> images);

}  // namespace millrace::stages
