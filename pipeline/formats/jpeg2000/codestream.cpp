#include "formats/jpeg2000/codestream.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include "formats/dataset.hpp"
#include "formats/vips/inspection.hpp"

namespace millrace::formats::jpeg2000 {
namespace {

constexpr std::int64_t most_tiles = 65'535;
constexpr std::int64_t most_tile_parts = 4'000'000;
constexpr std::int64_t sot_segment_bytes = 12;

std::int64_t tile_columns(const Codestream& stream) {
  return divide_up(stream.area.right() - stream.first_tile.x, stream.first_tile.width);
}

/// Reads the SIZ segment, from its length on.
void read_image_and_tile_size(const storage::File& file, Cursor& cursor, Codestream& stream) {
  const std::int64_t start = cursor.position();
  const std::int64_t end = start + cursor.number(2);
  cursor.skip(2);
  std::array<std::int64_t, 8> field{};
  std::ranges::generate(field, [&] { return cursor.number(4); });
  stream.area = {field[2], field[3], field[0] - field[2], field[1] - field[3]};
  stream.first_tile = {field[6], field[7], field[4], field[5]};
  vips::check_size(file, stream.area.size());

  const std::int64_t count = cursor.number(2);
  check_limits(file, {.size = {1, 1}, .bands = static_cast<int>(count)});
  while (std::ssize(stream.components) < count) {
    const Precision precision = Precision::of(cursor.number(1));
    const Size spacing{cursor.number(1), cursor.number(1)};
    if (spacing.area() == 0 || samples_in(stream.area, spacing).empty()) {
      fail_damaged(file, "a component has no samples");
    }
    stream.components.push_back({precision, spacing});
    stream.pixel_spacing = {std::gcd(stream.pixel_spacing.width, spacing.width),
                            std::gcd(stream.pixel_spacing.height, spacing.height)};
  }
  cursor.skip(end - cursor.position());

  const Rect& tile = stream.first_tile;
  const std::int64_t tile_count =
      tile.contains({stream.area.x, stream.area.y, 1, 1})
          ? tile_columns(stream) * divide_up(stream.area.bottom() - tile.y, tile.height)
          : 0;
  if (tile_count < 1 || tile_count > most_tiles) {
    fail_damaged(file, "its tiles do not fit its size");
  }
  stream.tiles.resize(tile_count);
}

/// Reads marker segments up to and including the marker `last`, or up to the position `end`.
/// Returns the packed packet headers among them, as ranges of the cursor's bytes in their stated
/// order.
std::map<std::int64_t, Extent> read_header_segments(const storage::File& file, Cursor& cursor,
                                                    std::int64_t end, int last,
                                                    CodingReader& coding) {
  std::map<std::int64_t, Extent> packed;
  while (cursor.position() < end) {
    const auto code = static_cast<int>(cursor.number(2));
    if (code == last) {
      break;
    }
    if (code >= 0xFF30 && code <= 0xFF3F) {
      continue;  // These reserved markers have no length.
    }
    if (code < 0xFF00) {
      fail_damaged(file, "a header has bytes that are no marker");
    }
    const std::int64_t bytes = cursor.number(2) - 2;
    if (CodingReader::takes(code)) {
      coding.read(code, cursor.take(bytes));
    } else if (code == (last == marker::sot ? marker::ppm : marker::ppt)) {
      const std::int64_t place = cursor.number(1);
      if (!packed.try_emplace(place, Extent{cursor.position(), bytes - 1}).second) {
        fail_damaged(file, "two segments of packet headers have the same number");
      }
      cursor.skip(bytes - 1);
    } else {
      cursor.skip(bytes);
    }
  }
  if (cursor.position() > end) {
    fail_damaged(file, "a tile-part is shorter than its header");
  }
  return packed;
}

/// Reads the rest of the main header, and the first SOT marker.
void read_main_header(const storage::File& file, const ScatteredBytes& bytes, Cursor& cursor,
                      Codestream& stream) {
  CodingReader coding(file, stream.components.size());
  for (const auto& [place, range] :
       read_header_segments(file, cursor, bytes.size_bytes(), marker::sot, coding)) {
    stream.packed_headers.append(bytes, range);
  }
  coding.apply_to(stream.coding);
  coding.widen(stream.extremes);
  if (stream.coding.layers == 0 ||
      std::ranges::any_of(stream.coding.components,
                          [](const ComponentCoding& each) { return each.quantization.empty(); })) {
    fail_damaged(file, "its header lacks the coding style or the quantization");
  }
}

/// Reads the header of the tile-part whose SOT marker was just taken, and skips its packets.
void index_tile_part(const storage::File& file, Cursor& cursor, Cursor& packed_headers,
                     Codestream& stream) {
  cursor.skip(2);
  const std::int64_t index = cursor.number(2);
  const std::int64_t length = cursor.number(4);
  const std::int64_t place = cursor.number(1);
  const auto stated_count = static_cast<int>(cursor.number(1));
  if (index >= std::ssize(stream.tiles)) {
    fail_damaged(file, "a tile-part belongs to no tile");
  }
  TileParts& tile = stream.tiles[index];
  if (place != std::ssize(tile.parts)) {
    fail_damaged(file, fmt::format("the parts of tile {} are missing or out of order", index));
  }
  tile.stated_count = std::max(tile.stated_count, stated_count);
  tile.has_open_length = length == 0;  // The part then reaches to the end marker.
  TilePart part{
      {cursor.position(), length > 0 ? length - sot_segment_bytes : cursor.left_bytes() - 2}};
  if (stream.packed_headers.size_bytes() > 0) {
    const std::int64_t bytes = packed_headers.number(4);
    part.packed_headers = {packed_headers.position(), bytes};
    packed_headers.skip(bytes);
  }
  tile.parts.push_back(part);

  CodingReader coding(file, stream.components.size());
  read_header_segments(file, cursor, part.extent.end(), marker::sod, coding);
  coding.widen(stream.extremes);
  cursor.skip(part.extent.end() - cursor.position());
}

void check_and_measure_tiles(const storage::File& file, Codestream& stream) {
  for (std::size_t index = 0; index < stream.tiles.size(); ++index) {
    // Some encoders state one part too few, so a surplus is accepted.
    const TileParts& tile = stream.tiles[index];
    if (std::ssize(tile.parts) < std::max(tile.stated_count, 1)) {
      fail_damaged(file, fmt::format("tile {} is missing, or a part of it", index));
    }
    std::int64_t bytes = 0;
    for (const TilePart& part : tile.parts) {
      bytes += part.extent.bytes + part.packed_headers.bytes;
    }
    stream.largest_tile_bytes = std::max(stream.largest_tile_bytes, bytes);
  }
}

}  // namespace

std::vector<Size> Codestream::level_sizes() const {
  std::vector<Size> sizes;
  for (int level = 0; level <= extremes.fewest_decompositions; ++level) {
    const auto has_no_samples = [&](const Component& component) {
      return samples_in(at_level(area, level), component.spacing).empty();
    };
    if (std::ranges::any_of(components, has_no_samples) ||
        (level > 0 && sizes.back().area() == 1)) {
      break;
    }
    sizes.push_back(pixels(level).size());
  }
  return sizes;
}

Rect Codestream::tile_area(std::int64_t index) const {
  const std::int64_t columns = tile_columns(*this);
  return intersection(area, first_tile.moved(index % columns * first_tile.width,
                                             index / columns * first_tile.height));
}

std::vector<std::int64_t> Codestream::tiles_touching(const Rect& region, int level) const {
  // A point of a level belongs to the tile that holds its position on the full grid.
  const Size step = doubled({1, 1}, level);
  Rect full = area_of(region, step);
  full.width -= step.width - 1;
  full.height -= step.height - 1;
  const Rect cells = cells_touching(intersection(full, area).moved(-first_tile.x, -first_tile.y),
                                    first_tile.size());
  std::vector<std::int64_t> indices;
  for (std::int64_t row = cells.y; row < cells.bottom(); ++row) {
    for (std::int64_t column = cells.x; column < cells.right(); ++column) {
      const std::int64_t index = row * tile_columns(*this) + column;
      if (!at_level(tile_area(index), level).empty()) {
        indices.push_back(index);
      }
    }
  }
  return indices;
}

Codestream read_codestream(const storage::File& file, Extent extent) {
  if (file.peek(extent.offset, 4) != codestream_start) {
    fail_damaged(file, "it has no codestream");
  }
  Codestream stream{.extent = extent};
  const ScatteredBytes bytes(extent);
  Cursor cursor(file, bytes);
  cursor.skip(std::ssize(codestream_start));
  read_image_and_tile_size(file, cursor, stream);
  read_main_header(file, bytes, cursor, stream);

  Cursor packed_headers(file, stream.packed_headers);
  std::int64_t part_count = 0;
  do {
    if (++part_count > most_tile_parts) {
      refuse_feature(file, fmt::format("more than {} tile-parts", most_tile_parts));
    }
    index_tile_part(file, cursor, packed_headers, stream);
  } while (cursor.take_marker(marker::sot));
  if (!cursor.take_marker(marker::eoc)) {
    fail_damaged(file, "its tiles are not followed by an end mark");
  }
  check_and_measure_tiles(file, stream);
  return stream;
}

Tile read_tile(const storage::File& file, const Codestream& stream, std::int64_t index) {
  const TileParts& stored = stream.tiles.at(index);
  Tile tile{.index = index,
            .area = stream.tile_area(index),
            .coding = stream.coding,
            .has_stated_size = stored.stated_count > 0 && !stored.has_open_length};
  const ScatteredBytes bytes(stream.extent);
  Cursor cursor(file, bytes);
  CodingReader coding(file, stream.components.size());
  for (const TilePart& part : stored.parts) {
    cursor.skip(part.extent.offset - cursor.position());
    tile.packed_headers.append(stream.packed_headers, part.packed_headers);
    for (const auto& [place, range] :
         read_header_segments(file, cursor, part.extent.end(), marker::sod, coding)) {
      tile.packed_headers.append(bytes, range);
    }
    tile.packets.append(bytes, {cursor.position(), part.extent.end() - cursor.position()});
  }
  coding.apply_to(tile.coding);
  return tile;
}

}  // namespace millrace::formats::jpeg2000
