#include "core/blocks.hpp"

#include "core/error.hpp"

namespace millrace {

Rect Grid::rect(std::int64_t index) const {
  const Rect whole{index % columns() * block.width, index / columns() * block.height, block.width,
                   block.height};
  return intersection(whole, Rect::of(image));
}

Rect Grid::span(const Rect& pixels) const {
  const Rect inside = intersection(pixels, Rect::of(image));
  const std::int64_t column = inside.x / block.width;
  const std::int64_t row = inside.y / block.height;
  return {column, row, divide_up(inside.right(), block.width) - column,
          divide_up(inside.bottom(), block.height) - row};
}

std::vector<std::int64_t> Grid::touching(const Rect& pixels) const {
  const Rect cells = span(pixels);
  std::vector<std::int64_t> indices;
  indices.reserve(cells.area());
  for (std::int64_t row = cells.y; row < cells.bottom(); ++row) {
    for (std::int64_t column = cells.x; column < cells.right(); ++column) {
      indices.push_back(row * columns() + column);
    }
  }
  return indices;
}

void check_tile_count(std::string_view name, const Grid& tiles) {
  constexpr std::int64_t most_tiles = std::int64_t{1} << 28;
  if (tiles.count() > most_tiles) {
    fail(ErrorKind::job, "{}: there would be {} tiles, and the limit is {}; choose a larger tile",
         name, tiles.count(), most_tiles);
  }
}

}  // namespace millrace
