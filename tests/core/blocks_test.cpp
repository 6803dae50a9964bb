#include "core/blocks.hpp"
#include "tests/support/catch.hpp"

namespace millrace {

TEST_CASE("a grid's last blocks end at the image") {
  const Grid grid{{93, 7}, {16, 4}};
  CHECK(grid.count() == 12);
  CHECK(grid.rect(0) == Rect{0, 0, 16, 4});
  CHECK(grid.rect(11) == Rect{80, 4, 13, 3});
}

TEST_CASE("a rectangle touches exactly the blocks that it overlaps") {
  const Grid grid{{93, 37}, {16, 8}};
  const Rect pixels = GENERATE(Rect{16, 8, 16, 8}, Rect{15, 7, 2, 2}, Rect{-9, -9, 200, 200},
                               Rect{92, 36, 5, 5}, Rect{93, 0, 5, 5}, Rect{20, 20, 0, 3});
  std::vector<std::int64_t> overlapping;
  for (std::int64_t index = 0; index < grid.count(); ++index) {
    if (!intersection(grid.rect(index), pixels).empty()) {
      overlapping.push_back(index);
    }
  }
  CHECK(grid.touching(pixels) == overlapping);
  CHECK(grid.span(pixels).area() == std::ssize(overlapping));
}

}  // namespace millrace
