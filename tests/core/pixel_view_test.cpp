#include "core/pixel_view.hpp"

#include <span>
#include <string>

#include "tests/support/catch.hpp"

namespace millrace {
namespace {

/// Each pixel is two letters.
PixelView view_of_letters(std::string& letters, const Rect& rect) {
  return PixelView::tight(std::as_writable_bytes(std::span(letters)).data(), rect, 2);
}

}  // namespace

TEST_CASE("a part of a view keeps its pitch and the image's coordinates") {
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

}  // namespace millrace
