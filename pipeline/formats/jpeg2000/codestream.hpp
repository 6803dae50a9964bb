#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "core/geometry.hpp"
#include "storage/file.hpp"

namespace millrace::formats::jpeg2000 {

constexpr std::string_view format_name = "JPEG 2000";
constexpr std::string_view codestream_start = "\xFF\x4F\xFF\x51";

/// The depth of a component, or of a palette's column.
struct Precision {
  int bits = 8;
  bool is_signed = false;

  /// From the byte that states both.
  static Precision of(std::int64_t code) { return {static_cast<int>(code % 128 + 1), code >= 128}; }
  double highest() const {
    return static_cast<double>((std::int64_t{1} << (bits - (is_signed ? 1 : 0))) - 1);
  }
};

struct Component {
  Precision precision;
  Size step;  ///< From one of its samples to the next, on the reference grid.
};

/// What a codestream's main header says. Its places are on the reference grid, on which neither
/// the image nor its tiles need start at 0.
struct Codestream {
  std::int64_t offset = 0;  ///< In the file.
  std::int64_t bytes = 0;
  Rect area;
  Rect first_tile;
  std::int64_t tile_count = 0;
  std::vector<Component> components;
  Size pixel_step;  ///< From one pixel to the next. It is 1x1 unless all components are coarser.
  Rect pixels;      ///< `area`, in units of `pixel_step`.
};

/// Refuses a codestream that is cut off, or past a limit.
Codestream read_codestream(const storage::File& file, std::int64_t offset, std::int64_t bytes);

}  // namespace millrace::formats::jpeg2000
