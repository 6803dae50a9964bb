#include <algorithm>
#include <cstdlib>

#include "formats/metadata/bytes.hpp"
#include "formats/vips/inspection.hpp"

namespace millrace::formats::vips {
namespace {

constexpr std::int64_t bmp_file_header_bytes = 14;

/// `table` holds blue, green and red in each entry, and lies at `offset` in the file.
void read_bmp_palette(std::int64_t offset, std::string table, std::size_t entry_bytes,
                      Inspection& found) {
  auto& palette = found.metadata.palette;
  for (std::size_t at = 0; at + entry_bytes <= table.size(); at += entry_bytes) {
    const auto wide = [&](std::size_t colour) {
      return static_cast<std::uint16_t>(257 * unpack(part_of(table, at + colour, 1)));
    };
    palette.push_back({wide(2), wide(1), wide(0)});
    table.replace(at, 3, 3, static_cast<char>(at / entry_bytes));
  }
  found.index_patch = {offset, std::move(table)};
  const auto is_grey = [](const auto& entry) { return std::ranges::count(entry, entry[0]) == 3; };
  found.colour_bands = std::ranges::all_of(palette, is_grey) ? 1 : 3;
}

}  // namespace

Inspection inspect_bmp(const storage::File& file) {
  const auto field = [&](std::int64_t offset, std::int64_t bytes) -> std::int64_t {
    return static_cast<std::int32_t>(unpack(bytes_at(file, offset, bytes), std::endian::little));
  };
  // The oldest header has narrower fields, and none after the depth.
  const std::int64_t header_bytes = field(bmp_file_header_bytes, 4);
  const bool is_oldest = header_bytes == 12;
  const Size size =
      is_oldest ? Size{field(18, 2), field(20, 2)} : Size{field(18, 4), std::abs(field(22, 4))};
  check_size(file, size);
  const std::int64_t bits = field(is_oldest ? 24 : 28, 2);
  const std::int64_t compression = is_oldest ? 0 : field(30, 4);
  const bool is_plain = compression == 0 || compression == 3 || compression == 6;
  const std::int64_t pixel_bytes = is_plain
                                       ? (size.height - 1) * 4 * divide_up(size.width * bits, 32) +
                                             divide_up(size.width * bits, 8)
                                       : field(34, 4);
  if (field(10, 4) + pixel_bytes > file.size_bytes()) {
    fail_too_many_pixels(file, size);
  }

  Inspection found{.colour_bands = 3};
  if (!is_oldest) {
    found.metadata.set_resolution(
        resolution_per_metre(static_cast<double>(field(38, 4)), static_cast<double>(field(42, 4))));
  }
  if (bits >= 1 && bits <= 8) {
    const std::int64_t used = is_oldest ? 0 : field(46, 4);
    const std::int64_t entries = used > 0 ? std::min<std::int64_t>(used, 256) : 1 << bits;
    const std::int64_t entry_bytes = is_oldest ? 3 : 4;
    const std::int64_t offset = bmp_file_header_bytes + header_bytes;
    const std::int64_t room_bytes = std::max<std::int64_t>(field(10, 4) - offset, 0);
    read_bmp_palette(offset, file.peek(offset, std::min(entries * entry_bytes, room_bytes)),
                     entry_bytes, found);
  }
  return found;
}

}  // namespace millrace::formats::vips
