#pragma once

#include <span>
#include <vector>

#include "graph/context.hpp"

// Helpers for the stages that combine a list of `images`.
namespace millrace::stages {

struct ImageList {
  std::vector<graph::Image> images;
  /// The first image's description, with a type that holds the values of all, the largest white,
  /// and any image's georeferencing. Images of different kinds give a measurement.
  graph::Image common;
};

/// Returns the images that the stage's `images` names. An `each` input gives one for each of its
/// files. Throws ErrorKind::job unless they are on one grid.
std::vector<graph::Image> listed_images(graph::Context& context);

ImageList image_list_of(std::vector<graph::Image> images);

/// Gives `result` one nodata value for all the images. If their values differ, any integer may be a
/// valid sample, so the result becomes floating point with NaN as nodata.
void choose_nodata(graph::Context& context, const ImageList& list, graph::Image& result);

/// Adds a node with the bands of all the images, in order.
graph::NodeId add_joined(graph::Context& context, std::span<const graph::Image> images);

}  // namespace millrace::stages
