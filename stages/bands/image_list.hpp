#pragma once

#include <span>
#include <vector>

#include "graph/context.hpp"

// What stages of a list of `images` share.
namespace millrace::stages {

struct ImageList {
  std::vector<graph::Image> images;
  /// The first one's description, with a type that holds the values of all, the largest white, and
  /// the georeferencing that any has. Images of several kinds give a measurement.
  graph::Image common;
};

/// The images that the stage's `images` names. Throws ErrorKind::job unless they are on one grid.
std::vector<graph::Image> listed_images(const graph::Context& context);

ImageList image_list_of(std::vector<graph::Image> images);

/// Gives `result` one nodata value for all the images. If they differ in theirs, any integer may
/// be a valid sample, so the result is of a floating-point type and has NaN.
void choose_nodata(graph::Context& context, const ImageList& list, graph::Image& result);

/// A node with the bands of all the images, in order.
graph::NodeId add_joined(graph::Context& context, std::span<const graph::Image> images);

}  // namespace millrace::stages
