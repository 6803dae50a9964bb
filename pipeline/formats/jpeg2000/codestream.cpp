#include "formats/jpeg2000/codestream.hpp"

#include <numeric>

#include "formats/dataset.hpp"
#include "formats/vips/inspection.hpp"

namespace millrace::formats::jpeg2000 {
namespace {

using vips::big_endian_at;

constexpr std::string_view start_of_tile_part = "\xFF\x90";
constexpr std::string_view end_of_codestream = "\xFF\xD9";

void read_components(const storage::File& file, Codestream& stream) {
  const std::int64_t count = big_endian_at(file, stream.offset + 40, 2);
  check_limits(file, {.size = {1, 1}, .bands = static_cast<int>(count)});
  for (std::int64_t at = stream.offset + 42; std::ssize(stream.components) < count; at += 3) {
    const Size step{big_endian_at(file, at + 1, 1), big_endian_at(file, at + 2, 1)};
    if (step.area() == 0) {
      vips::fail_damaged(file, format_name, "a component has a spacing of 0");
    }
    stream.components.push_back({Precision::of(big_endian_at(file, at, 1)), step});
    stream.pixel_step = {std::gcd(stream.pixel_step.width, step.width),
                         std::gcd(stream.pixel_step.height, step.height)};
  }
}

/// Follows the parts of the tiles to the end mark, so that a cut file is refused on opening.
void check_tile_parts(const storage::File& file, const Codestream& stream) {
  const std::int64_t end = stream.offset + stream.bytes;
  std::int64_t at = stream.offset + 2;
  while (at + 4 <= end && file.peek(at, 2) != start_of_tile_part) {
    at += 2 + big_endian_at(file, at + 2, 2);
  }
  while (at + 12 <= end && file.peek(at, 2) == start_of_tile_part) {
    const std::int64_t length = big_endian_at(file, at + 6, 4);
    at = length > 0 ? at + length : end - 2;  // Only the last part may leave its length out.
  }
  if (at + 2 > end || file.peek(at, 2) != end_of_codestream) {
    vips::fail_damaged(file, format_name, "its tiles are not followed by an end mark");
  }
}

}  // namespace

Codestream read_codestream(const storage::File& file, std::int64_t offset, std::int64_t bytes) {
  if (file.peek(offset, 4) != codestream_start) {
    vips::fail_damaged(file, format_name, "it has no codestream");
  }
  const auto field = [&](int index) { return big_endian_at(file, offset + 8 + 4 * index, 4); };
  Codestream stream{.offset = offset,
                    .bytes = bytes,
                    .area = {field(2), field(3), field(0) - field(2), field(1) - field(3)},
                    .first_tile = {field(6), field(7), field(4), field(5)}};
  const Rect& area = stream.area;
  const Rect& tile = stream.first_tile;
  vips::check_size(file, area.size());
  read_components(file, stream);
  const auto [across, down] = stream.pixel_step;
  const std::int64_t left = divide_up(area.x, across);
  const std::int64_t top = divide_up(area.y, down);
  stream.pixels = {left, top, divide_up(area.right(), across) - left,
                   divide_up(area.bottom(), down) - top};

  constexpr std::int64_t most_tiles = 65'535;
  if (tile.contains({area.x, area.y, 1, 1})) {
    stream.tile_count = divide_up(area.right() - tile.x, tile.width) *
                        divide_up(area.bottom() - tile.y, tile.height);
  }
  if (stream.tile_count < 1 || stream.tile_count > most_tiles) {
    vips::fail_damaged(file, format_name, "its tiles do not fit its size");
  }
  check_tile_parts(file, stream);
  return stream;
}

}  // namespace millrace::formats::jpeg2000
