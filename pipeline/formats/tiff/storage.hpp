#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/blocks.hpp"
#include "core/units.hpp"
#include "formats/compression/codec.hpp"
#include "formats/dataset.hpp"
#include "formats/metadata/ifd.hpp"
#include "formats/tiff/pixel_format.hpp"
#include "formats/tiff/rows.hpp"

namespace millrace::formats::tiff {

/// The limit on the decoded size of one tile.
constexpr std::int64_t max_tile_bytes = gib;
/// The limit on the tiles or strips of one directory.
constexpr std::int64_t max_read_segments = std::int64_t{1} << 28;

/// A range of bytes in a file.
struct Extent {
  std::int64_t offset = 0;
  std::int64_t bytes = 0;
};

/// Where and how a directory stores its pixels. A segment is a tile or a strip. A band set is a
/// grid of segments that covers the image: a planar image has one for each band, and any other has
/// one in all. Segments are numbered through all band sets.
struct SegmentStorage {
  IfdReader tiff;
  std::uint64_t directory_offset = 0;
  bool tiled = false;
  Grid segments;  ///< The grid of one band set.
  int band_sets = 1;
  SamplePacking packing;

  std::uint16_t scheme = COMPRESSION_NONE;
  std::string compression;
  /// Null if there is no compression, or if libtiff decodes it.
  const Decoding* decoding = nullptr;
  RowFormat rows;  ///< The predictor and byte order that remain to be undone after the codec.
  bool bits_reversed = false;  ///< Each byte is stored lowest bit first (FillOrder 2).

  /// The subsampling of JPEG streams in YCbCr, which libtiff converts to RGB. It is an empty size
  /// if the tags state it, and is not set for any other streams.
  std::optional<Size> jpeg_ycbcr;
  /// The streams say RGB and the tags say YCbCr, or the reverse.
  bool is_mislabelled_jpeg = false;

  TagValues offsets;
  TagValues byte_counts;
  /// This is added to each offset, for a stack whose planes share one directory.
  std::int64_t shift_bytes = 0;
  std::int64_t longest_stream_bytes = 0;

  bool is_compressed() const { return scheme != COMPRESSION_NONE; }
  bool needs_libtiff() const { return is_compressed() && decoding == nullptr; }
  std::string_view segment_name() const { return tiled ? "tile" : "strip"; }
  std::int64_t segment_count() const { return band_sets * segments.count(); }
  std::int64_t row_bytes() const { return packing.row_bytes(segments.block.width); }
  /// The decoded bytes of that many rows of one segment.
  std::int64_t bytes_of(std::int64_t rows_px) const {
    return packing.stored_rows(rows_px) * row_bytes();
  }
  std::int64_t segment_bytes() const { return bytes_of(segments.block.height); }

  /// Reads `count` entries of the table of segments. Each extent lies within the file and is long
  /// enough for its pixels, or is empty if the segment is missing.
  std::vector<Extent> extents(std::int64_t first_segment, std::int64_t count) const;

  [[noreturn]] void fail_segment(std::int64_t segment, std::string_view problem) const;
};

/// Reads how a directory stores its pixels. It checks the whole table of segments against the file,
/// and refuses a compression that cannot be read. `frame` chooses among planes that share one
/// directory.
SegmentStorage read_storage(const Ifd& tags, const PixelFormat& format, std::int64_t frame);

/// Opens the samples of one or more directories as the bands of one image, widened to whole types
/// but otherwise as stored. The directories agree in their segments and type, and `info` describes
/// them together. A missing segment reads as `absent_values`, which has a value for each band.
std::unique_ptr<BlockSource> open_stored(std::vector<SegmentStorage> channels,
                                         const ImageInfo& info, std::vector<double> absent_values,
                                         std::int64_t host_budget_bytes);

}  // namespace millrace::formats::tiff
