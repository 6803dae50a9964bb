#pragma once

#include <cstdint>
#include <string_view>
#include <vector>
#include "core/geometry.hpp"
#include "formats/dataset.hpp"
#include "storage/file.hpp"

namespace millrace::formats::jpeg2000 {

constexpr std::string_view format_name = "JPEG 2000";
constexpr std::string_view codestream_start = "\xFF\x4F\xFF\x51";

/// The depth of a component, or of a palette's column.
struct Precision {
  int bits = 8;
  bool is_signed = false;

  /// Decodes the byte in which a file states both the bits and the sign.
  static Precision of(std::int64_t code) { return {static_cast<int>(code % 128 + 1), code >= 128}; }
  double highest() const {
    return static_cast<double>((std::int64_t{1} << (bits - (is_signed ? 1 : 0))) - 1);
  }
};

struct Component {
  Precision precision;
  Size spacing;  ///< The distance between its samples on the reference grid.
};

/// What a codestream's main header says. Its coordinates are on the reference grid, on which
/// neither the image nor its tiles need start at 0.
struct Codestream {
  std::int64_t offset = 0;  ///< Where the codestream starts in the file.
  std::int64_t bytes = 0;
  Rect area;
  Rect first_tile;
  std::int64_t tile_count = 0;
  std::vector<Component> components;
  Size pixel_spacing;  ///< On the reference grid. It is 1x1 unless all components are subsampled.
  Rect pixels;         ///< `area`, in units of `pixel_spacing`.
};

/// Where one band of the image comes from.
struct BandSource {
  std::size_t component = 0;
  Precision precision;
  std::vector<std::int32_t> table;  ///< The column of a palette that the samples index, if any.
  double gain = 1;                  ///< The factor that stretches a picture's samples of few bits.
};

struct Description {
  Codestream codestream;
  std::vector<BandSource> bands;
  bool is_ycc = false;  ///< The first three bands are stored as YCbCr, and read as RGB.
  Header header;        ///< Its layout is left for the reader to choose.
};

/// Reads the boxes and the codestream's header, but no pixels.
Description describe(const storage::File& file, const ReadOptions& options);

}  // namespace millrace::formats::jpeg2000
