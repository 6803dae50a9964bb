#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/blocks.hpp"
#include "core/image_info.hpp"
#include "core/output_format.hpp"
#include "formats/compression/codec.hpp"
#include "formats/metadata/ifd.hpp"
#include "formats/parts.hpp"
#include "formats/tiff/rows.hpp"

namespace millrace::formats::tiff {

/// How the segments of one directory, its tiles or strips, are written.
struct Coding {
  Compression compression = Compression::deflate;
  int level = 0;  ///< The compression level, or JPEG's quality.
  bool tiled = true;
  Size segment;
  int bands = 1;
  SampleType type = SampleType::uint8;
  bool is_bilevel = false;     ///< uint8 samples are stored as one bit each.
  bool is_ycbcr = false;       ///< RGB is stored as YCbCr in a JPEG.
  bool predicts = true;        ///< Use a predictor if the codec takes one.
  std::uint8_t set_bit = 255;  ///< The sample that G4 stores as 1.

  int bits() const { return is_bilevel ? 1 : static_cast<int>(8 * traits(type).bytes); }
  /// Null if there is no compression, and for JPEG and G4.
  const Encoding* encoding() const;
  RowFormat rows() const;
  /// Empty for any other compression.
  std::optional<JpegSettings> jpeg() const;

  std::int64_t segment_bytes() const { return segment.height * rows().bytes(); }
  /// A segment's rows before compression. Tiles are padded to their full size, and strips are not.
  std::int64_t stored_rows(const Rect& pixels) const {
    return tiled ? segment.height : pixels.height;
  }
  /// An upper bound on the compressed length of a segment.
  std::int64_t worst_bytes() const;

  /// Sets the tags that describe this coding, except for the photometric tag.
  void set_tags(IfdWriter& directory) const;
};

/// All that is decided about one plane of a TIFF before it is written.
struct PlanePlan {
  ImageInfo info;
  Layout layout = Layout::plain;
  int levels = 1;
  /// The directories that share the bands of each level: 1, or one for each band.
  int channels = 1;
  bool has_mask = false;
  Coding pixels;
  Coding mask;

  /// The layers from the largest level down, each level followed by its mask.
  std::vector<Layer> layers() const;
  const Coding& coding(Layer layer) const { return layer.is_mask ? mask : pixels; }
  /// All channels share one mask.
  int channels_of(Layer layer) const { return layer.is_mask ? 1 : channels; }
  Grid grid(Layer layer) const { return {halved(info.size, layer.level), pixels.segment}; }
  /// An upper bound on the bytes of the plane's segments and their tables.
  std::int64_t worst_bytes() const;
};

/// Throws ErrorKind::job, naming the output `name`, if a TIFF cannot meet `format`.
PlanePlan plan_plane(const std::string& name, const ImageInfo& info, const OutputFormat& format);

/// Whether OME-TIFF gives each band a page. Colours and alpha stay together, as one channel.
bool has_a_page_for_each_band(const ImageInfo& info);

/// Whether a plain TIFF does so too, since its input did and the two should have one shape.
bool keeps_channel_pages(const ImageInfo& info, const OutputFormat& format);

/// Where the segments of one directory lie in the file.
struct SegmentTable {
  Layer layer;
  int channel = 0;
  /// Threads can set the entries of different segments at once.
  std::vector<std::int64_t> offsets;
  std::vector<std::int64_t> lengths;  ///< A length is 0 until its segment is written.
  /// The segments in shards' parts, if they are to be copied from there.
  std::span<const Stored> in_parts;
};

/// Makes an empty table for each directory, in the order of the file. Channel by channel, the full
/// size and its mask come first, then the other levels, then their masks.
std::vector<SegmentTable> segment_tables_of(const PlanePlan& plan);

}  // namespace millrace::formats::tiff
