#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/collection.hpp"
#include "graph/context.hpp"
#include "stages/maps/sampling.hpp"

// Turns the files of an `each` input into a few images, its layers, which stages then combine.
namespace millrace::stages {

struct ImageLayer {
  graph::Image image;
  /// For feathering: the product of each pixel's distances to its file's nearer sides.
  std::optional<graph::NodeId> weights;
};

/// Whether a rule for overlaps only takes the first or the last valid sample.
bool only_overlays(const std::string& overlap);

/// Reads an atlas of the `each` input `files`, and separates its layers. `layout` needs no
/// `has_validity_band` yet. With `has_gaps`, a layer has no file in places.
std::vector<ImageLayer> add_atlas_layers(graph::Context& context, const graph::Image& files,
                                         AtlasLayout layout, bool has_gaps, bool with_weights);

struct AlignedLayers {
  std::vector<ImageLayer> layers;
  bool is_complete = false;  ///< Every pixel has a file, and no file has a mask.
};

/// Lays files, unresampled, at their `places` in an image of `size`. Of the layers that have a file
/// at a pixel, the later has the later file. There are none if every place misses the image.
/// If `overlap` only overlays, the files are already joined by that rule, in a single layer.
AlignedLayers add_aligned_layers(graph::Context& context, const graph::Image& files, Size size,
                                 const std::vector<Rect>& places, const std::string& overlap);

/// Resamples a layer and its weights.
ImageLayer add_sampled_layer(graph::Context& context, const ImageLayer& layer,
                             const std::shared_ptr<const SourcePositions>& positions,
                             const SamplingFilter& filter);

/// The weights of ImageLayer for a single image of `size`.
graph::NodeId add_feather_weights(graph::Context& context, Size size);

/// The median of the rectangles' shorter sides, rounded down to a power of two.
std::int64_t typical_side_px(const std::vector<Rect>& places);

}  // namespace millrace::stages
