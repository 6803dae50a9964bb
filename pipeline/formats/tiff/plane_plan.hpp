#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/blocks.hpp"
#include "core/image_info.hpp"
#include "core/output_format.hpp"
#include "formats/metadata/ifd.hpp"
#include "formats/parts.hpp"
#include "formats/tiff/codec.hpp"
#include "formats/tiff/rows.hpp"

namespace millrace::formats::tiff {

/// How the segments of one directory, its tiles or strips, are written.
struct Coding {
  Compression compression = Compression::deflate;
  int level = 0;  ///< For JPEG, the quality.
  bool tiled = true;
  Size segment;
  int bands = 1;
  SampleType type = SampleType::uint8;
  bool is_bilevel = false;     ///< One bit a pixel, from uint8 samples.
  bool is_ycbcr = false;       ///< JPEG's colours, from RGB.
  bool predicts = true;        ///< If the codec takes a predictor.
  std::uint8_t set_bit = 255;  ///< The sample that G4 stores as 1.

  int bits() const { return is_bilevel ? 1 : static_cast<int>(8 * traits(type).bytes); }
  /// Null unless the codec is one of our own.
  const Encoding* encoding() const;
  RowFormat rows() const;
  /// The pixels to each side that share a sample of YCbCr's colour.
  std::uint16_t subsampling() const { return level < 90 ? 2 : 1; }

  std::int64_t segment_bytes() const { return segment.height * rows().bytes(); }
  /// A segment's rows before compression. Tiles are padded to their full size, and strips are not.
  std::int64_t stored_rows(const Rect& pixels) const {
    return tiled ? segment.height : pixels.height;
  }
  /// No segment's stream is longer.
  std::int64_t worst_bytes() const;

  /// Sets the tags that say all this, but for the photometric one.
  void set_tags(IfdWriter& directory) const;
};

/// For directories that hold `bands` of the bands of `info`. Throws ErrorKind::job, naming `name`,
/// for a `format` that a TIFF cannot meet.
Coding choose_coding(const std::string& name, const ImageInfo& info, int bands,
                     const OutputFormat& format);

/// For the mask of pixels that have this coding.
Coding mask_coding(const Coding& pixels);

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
