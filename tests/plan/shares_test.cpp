#include "plan/shares.hpp"

#include "plan/schedule.hpp"
#include "tests/support/catch.hpp"

namespace millrace::plan {

TEST_CASE("the shards' regions are whole cells, and hold each cell once") {
  const Grid cells{GENERATE(Size{1, 1}, Size{93, 7}, Size{64, 1000}, Size{1650, 2124}), {64, 32}};
  const int count = GENERATE(1, 2, 3, 7, 64, 1000);
  const Cuts cuts = GENERATE(Cuts::any, Cuts::across);
  std::vector<int> holders(cells.count());
  std::int64_t area = 0;
  for (int index = 0; index < count; ++index) {
    const Rect region = region_of(cells, {index, count}, cuts);
    area += region.area();
    for (const std::int64_t cell : cells.touching(region)) {
      ++holders[cell];
    }
  }
  CHECK(area == cells.image.area());
  CHECK(holders == std::vector<int>(cells.count(), 1));
}

TEST_CASE("the regions of a large image are even, and strips are cut only across") {
  const Grid cells{{165'070, 212'440}, {2048, 2048}};
  const int count = GENERATE(3, 8, 13, 64);
  for (int index = 0; index < count; ++index) {
    const Rect region = region_of(cells, {index, count}, Cuts::any);
    CHECK(region.area() * count < cells.image.area() * 6 / 5);
    CHECK(std::max(region.width, region.height) < 3 * std::min(region.width, region.height));
  }
  CHECK(region_of(cells, {5, 8}, Cuts::across).width == cells.image.width);
}

TEST_CASE("a walk through a region visits it once, in the swaths of the whole image") {
  const Walk walk{{{100, 70}, {10, 20}}, 3};
  const Rect region{25, 30, 62, 35};
  std::int64_t area = 0;
  std::vector<std::int64_t> last_columns;
  for (std::int64_t ordinal = 0; ordinal < walk.chunk_count(region); ++ordinal) {
    const Visit visit = walk.visit(ordinal, region);
    REQUIRE(region.contains(visit.chunk));
    CHECK(visit.below.has_value() == (visit.chunk.bottom() < region.bottom()));
    area += visit.chunk.area();
    if (visit.chunk.y == region.y && !visit.right) {
      last_columns.push_back(visit.chunk.x);
    }
  }
  CHECK(area == region.area());
  CHECK(last_columns == std::vector<std::int64_t>{25, 50, 80});
}

}  // namespace millrace::plan
