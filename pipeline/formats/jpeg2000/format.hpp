#pragma once

#include <cstdint>
#include <string_view>
#include "core/geometry.hpp"
#include "formats/vips/inspection.hpp"
#include "storage/file.hpp"

// The names and numbers of ITU-T T.800, which all files of this folder share.
namespace millrace::formats::jpeg2000 {

constexpr std::string_view format_name = "JPEG 2000";
constexpr std::string_view codestream_start = "\xFF\x4F\xFF\x51";

namespace marker {
constexpr int cod = 0xFF52;  ///< The coding style of all components.
constexpr int coc = 0xFF53;  ///< The coding style of one component.
constexpr int qcd = 0xFF5C;  ///< The quantization of all components.
constexpr int qcc = 0xFF5D;  ///< The quantization of one component.
constexpr int rgn = 0xFF5E;  ///< The shift of a component's region of interest.
constexpr int poc = 0xFF5F;  ///< Changes of the progression order.
constexpr int ppm = 0xFF60;  ///< Packet headers that are packed into the main header.
constexpr int ppt = 0xFF61;  ///< Packet headers that are packed into a tile-part's header.
constexpr int sot = 0xFF90;  ///< The start of a tile-part.
constexpr int sop = 0xFF91;  ///< The start of a packet.
constexpr int eph = 0xFF92;  ///< The end of a packet header.
constexpr int sod = 0xFF93;  ///< The start of a tile-part's packets.
constexpr int eoc = 0xFFD9;  ///< The end of the codestream.
}  // namespace marker

/// The depth of a component, or of a palette's column.
struct Precision {
  int bits = 8;
  bool is_signed = false;

  /// Decodes the byte in which a file states both the bits and the sign.
  static Precision of(std::int64_t code) { return {static_cast<int>(code % 128 + 1), code >= 128}; }
  int code() const { return bits - 1 + (is_signed ? 128 : 0); }
  double highest() const {
    return static_cast<double>((std::int64_t{1} << (bits - (is_signed ? 1 : 0))) - 1);
  }
};

struct Component {
  Precision precision;
  Size spacing;  ///< The distance between its samples on the reference grid.
};

/// The samples that lie in `area`, if there is one at every multiple of `spacing`.
constexpr Rect samples_in(const Rect& area, Size spacing) {
  const std::int64_t x = divide_up(area.x, spacing.width);
  const std::int64_t y = divide_up(area.y, spacing.height);
  return {x, y, divide_up(area.right(), spacing.width) - x,
          divide_up(area.bottom(), spacing.height) - y};
}

/// The cells that `area` touches, in a grid that starts at 0. `area` must not start below 0.
constexpr Rect cells_touching(const Rect& area, Size cell) {
  if (area.empty()) {
    return {};
  }
  const std::int64_t x = area.x / cell.width;
  const std::int64_t y = area.y / cell.height;
  return {x, y, divide_up(area.right(), cell.width) - x, divide_up(area.bottom(), cell.height) - y};
}

/// The area that `cells` cover, in a grid that starts at 0.
constexpr Rect area_of(const Rect& cells, Size cell) {
  return {cells.x * cell.width, cells.y * cell.height, cells.width * cell.width,
          cells.height * cell.height};
}

/// Doubles both sides `times` times.
constexpr Size doubled(Size size, int times) {
  return {size.width << times, size.height << times};
}

/// What `area` becomes at a reduced level, each of which halves the reference grid.
constexpr Rect at_level(const Rect& area, int level) {
  return samples_in(area, doubled({1, 1}, level));
}

[[noreturn]] inline void fail_damaged(const storage::File& file, std::string_view reason) {
  vips::fail_damaged(file, format_name, reason);
}

[[noreturn]] inline void refuse_feature(const storage::File& file, std::string_view feature) {
  file.fail("JPEG 2000 with {} is not supported; convert it with `gdal_translate IN OUT.tif`",
            feature);
}

}  // namespace millrace::formats::jpeg2000
