#include "core/pixel_view.hpp"

#include <vector>

#include "tests/support/catch.hpp"

namespace millrace {

TEST_CASE("streaming gives the bytes of a plain copy at any alignment and length") {
  const std::int64_t left = GENERATE(0, 1, 21, 64, 300);
  const std::int64_t width = GENERATE(1, 20, 22, 64, 150);
  std::vector<std::byte> source(width * 5 * 3);
  for (std::size_t index = 0; index < source.size(); ++index) {
    source[index] = static_cast<std::byte>(1 + index % 251);
  }
  const PixelView from = PixelView::tight(source.data(), {left, 2, width, 5}, 3);
  const Rect place{0, 0, 171, 6};
  std::vector<std::byte> copied(place.area() * 3);
  std::vector<std::byte> streamed = copied;
  copy_overlap(from, PixelView::tight(copied.data(), place, 3));
  copy_overlap_nontemporal(from, PixelView::tight(streamed.data(), place, 3));
  CHECK(streamed == copied);
}

}  // namespace millrace
