#include "core/pixel_view.hpp"
#include <span>
#include <string>
#include <vector>
#include "tests/support/catch.hpp"

namespace millrace {
namespace {

/// Each pixel is two letters.
PixelView view_of_letters(std::string& letters, const Rect& rect) {
  return PixelView::tight(std::as_writable_bytes(std::span(letters)).data(), rect, 2);
}

}  // namespace

TEST_CASE("a subview keeps its pitch and the image's coordinates") {
  std::string letters = "aAbBcCdDeEfF";
  const PixelView part = view_of_letters(letters, {10, 20, 3, 2}).subview({11, 20, 2, 2});
  CHECK(part.row_bytes() == 4);
  CHECK(static_cast<char>(*part.row(0)) == 'b');
  CHECK(static_cast<char>(*part.row(1)) == 'e');
}

TEST_CASE("a copy changes only the pixels that both views cover") {
  std::string from = "aAbBcCdDeEfF";
  std::string to = "............";
  copy_overlap(view_of_letters(from, {10, 20, 3, 2}), view_of_letters(to, {13, 20, 2, 3}));
  CHECK(to == "............");
  copy_overlap(view_of_letters(from, {10, 20, 3, 2}), view_of_letters(to, {12, 19, 2, 3}));
  CHECK(to == "....cC..fF..");
}

TEST_CASE("a non-temporal copy gives the bytes of a plain copy at any alignment and length") {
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
