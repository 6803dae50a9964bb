#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/blocks.hpp"
#include "core/image_info.hpp"
#include "core/output_format.hpp"
#include "formats/parts.hpp"
#include "formats/tiff/coding.hpp"

namespace millrace::formats::tiff {

/// All that is decided about one plane of a TIFF before it is written.
struct PlanePlan {
  ImageInfo info;
  Layout layout = Layout::plain;
  int levels = 1;
  /// The directories among which each level's bands are shared: 1, or one for each band.
  int channels = 1;
  bool has_mask = false;
  Coding pixels;
  Coding mask;

  /// From the largest level down, each with its mask behind it.
  std::vector<Layer> parts() const;
  const Coding& coding(Layer part) const { return part.is_mask ? mask : pixels; }
  /// All channels share one mask.
  int channels_of(Layer part) const { return part.is_mask ? 1 : channels; }
  Grid grid(Layer part) const { return {halved(info.size, part.level), pixels.segment}; }
  /// The most that the plane's segments and their tables can add to a file.
  std::int64_t worst_bytes() const;
};

/// Throws ErrorKind::job, naming `name`, for a `format` that a TIFF cannot meet.
PlanePlan plan_plane(const std::string& name, const ImageInfo& info, const OutputFormat& format);

/// Whether OME-TIFF gives each band a page. Colours and alpha stay together, as one channel.
bool has_a_page_for_each_band(const ImageInfo& info);

/// What one directory of a plane holds, and where.
struct Raster {
  Layer part;
  int channel = 0;
  std::vector<std::int64_t> offsets;  ///< By segment. Threads can set different ones at once.
  std::vector<std::int64_t> lengths;  ///< 0 until the segment is written.
  std::span<const Stored> in_parts;   ///< By segment, if they have yet to be copied from there.
};

/// In the order of their directories: channel by channel, the full size and its mask, then the
/// other levels, then their masks.
std::vector<Raster> rasters_of(const PlanePlan& plan);

}  // namespace millrace::formats::tiff
