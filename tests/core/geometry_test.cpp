#include "core/geometry.hpp"
#include "tests/support/catch.hpp"

namespace millrace {

TEST_CASE("counts round up to whole multiples") {
  CHECK(divide_up(0, 512) == 0);
  CHECK(divide_up(512, 512) == 1);
  CHECK(divide_up(513, 512) == 2);
  CHECK(round_up(513, 512) == 1024);
}

TEST_CASE("an area may pass 32 bits") {
  CHECK(Size{65537, 65537}.area() == 4'295'098'369);
}

TEST_CASE("a rectangle moves, grows and contains") {
  const Rect rect{2, 3, 10, 20};
  CHECK(rect.moved(-5, 1) == Rect{-3, 4, 10, 20});
  CHECK(rect.grown(3, 1) == Rect{-1, 2, 16, 22});
  CHECK(rect.contains(rect));
  CHECK_FALSE(rect.contains(rect.moved(0, 1)));
}

TEST_CASE("rectangles that only touch share nothing") {
  CHECK(intersection({0, 0, 10, 10}, {-2, 7, 5, 9}) == Rect{0, 7, 3, 3});
  CHECK(intersection({0, 0, 10, 10}, {10, 0, 5, 5}) == Rect{});
}

TEST_CASE("an empty rectangle adds nothing to a bound") {
  CHECK(bounding({5, 5, 1, 1}, {-2, 7, 3, 3}) == Rect{-2, 5, 8, 5});
  CHECK(bounding({}, {5, 5, 1, 1}) == Rect{5, 5, 1, 1});
  CHECK(bounding({5, 5, 1, 1}, {}) == Rect{5, 5, 1, 1});
}

}  // namespace millrace
