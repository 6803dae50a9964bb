#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/blocks.hpp"
#include "core/units.hpp"
#include "formats/dataset.hpp"
#include "formats/metadata/ifd.hpp"
#include "formats/tiff/codec.hpp"
#include "formats/tiff/pixel_format.hpp"
#include "formats/tiff/rows.hpp"

namespace millrace::formats::tiff {

/// The most that one tile may hold, decoded.
constexpr std::int64_t max_tile_bytes = gib;
/// The most tiles or strips in one directory.
constexpr std::int64_t max_read_segments = std::int64_t{1} << 28;

/// A stretch of a file.
struct Extent {
  std::int64_t offset = 0;
  std::int64_t bytes = 0;
};

/// Where and how a directory keeps its pixels. A segment is a tile or a strip. A layer is a full
/// set of them: a planar image has one for each band, and segments are numbered through all.
struct SegmentStorage {
  IfdReader tiff;
  std::uint64_t directory_offset = 0;
  bool tiled = false;
  Grid segments;  ///< Of one layer.
  int layers = 1;
  SamplePacking packing;

  std::uint16_t scheme = COMPRESSION_NONE;
  std::string compression;
  const Decoding* decoding = nullptr;  ///< Null unless the codec is one of our own.
  RowFormat rows;                      ///< What is left to undo after the codec.
  bool bits_reversed = false;          ///< FillOrder 2.

  /// Set for JPEG streams of YCbCr, which libtiff is to turn into RGB: their subsampling, or an
  /// empty size where the tags give it.
  std::optional<Size> jpeg_ycbcr;
  bool is_mislabelled_jpeg = false;  ///< The streams say RGB and the tags YCbCr, or the reverse.

  TagValues offsets;
  TagValues byte_counts;
  std::int64_t shift_bytes = 0;  ///< Added to each offset, in a stack behind one directory.
  std::int64_t longest_stream_bytes = 0;

  bool is_compressed() const { return scheme != COMPRESSION_NONE; }
  bool needs_libtiff() const { return is_compressed() && decoding == nullptr; }
  std::string_view segment_name() const { return tiled ? "tile" : "strip"; }
  std::int64_t segment_count() const { return layers * segments.count(); }
  std::int64_t row_bytes() const { return packing.row_bytes(segments.block.width); }
  /// Of that many rows of pixels, decoded.
  std::int64_t bytes_of(std::int64_t rows_px) const {
    return packing.stored_rows(rows_px) * row_bytes();
  }
  std::int64_t segment_bytes() const { return bytes_of(segments.block.height); }

  /// Reads a part of the table. Each extent lies within the file and is long enough for its
  /// pixels, or has no bytes if its segment is absent.
  std::vector<Extent> extents(std::int64_t first_segment, std::int64_t count) const;

  [[noreturn]] void fail_segment(std::int64_t segment, std::string_view problem) const;
};

/// Checks the whole table against the file, and refuses a compression that cannot be read.
/// `frame` chooses a plane of a stack behind one directory.
SegmentStorage read_storage(const Ifd& tags, const PixelFormat& format, std::int64_t frame);

/// The samples of one or more directories as the bands of one image, widened but with their
/// stored values. The directories agree in their segments and type, and `info` describes them all.
/// An absent segment reads as its band's `absent_values`.
std::unique_ptr<BlockSource> open_stored(std::vector<SegmentStorage> channels,
                                         const ImageInfo& info, std::vector<double> absent_values,
                                         std::int64_t host_budget_bytes);

}  // namespace millrace::formats::tiff
