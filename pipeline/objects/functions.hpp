#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>

#include "objects/volume.hpp"

// A connectivity is the most axes along which two neighbours may differ: 1, 2 or 3.
namespace millrace::objects {

using SharedFunction = std::shared_ptr<const VolumeFunction>;

constexpr std::int64_t max_label = std::numeric_limits<std::uint32_t>::max();

/// The uint8 samples of a mask.
enum class MaskCode : std::uint8_t { background, foreground, missing };

/// Takes a mask with no missing pixel, and gives uint32 labels in the order of their first pixels.
SharedFunction label_function(int connectivity, std::int64_t min_area_px,
                              std::int64_t most_labels = max_label);

/// These two take and give samples of `type`, with NaN for missing ones.
SharedFunction fill_holes_function(SampleType type);
SharedFunction sieve_function(SampleType type, int connectivity, std::int64_t min_area_px);

/// The distance from one pixel's centre to the next, along each axis.
struct Spacing {
  double x = 1;
  double y = 1;
  double z = 1;
};

/// Takes a mask, and gives the float32 distance to the nearest background, or `limit` if that is
/// less.
SharedFunction distance_function(Spacing spacing, double limit = INFINITY);

/// Takes a mask with no missing pixel, and gives a uint32 label to the basin around each peak of
/// its distances.
SharedFunction split_objects_function(std::int64_t min_distance_px);

/// Takes two bands of `type`: a relief, which is NaN outside the mask, and markers. Gives each
/// pixel the marker of its basin, as uint32.
SharedFunction flood_relief_function(SampleType type);

}  // namespace millrace::objects
