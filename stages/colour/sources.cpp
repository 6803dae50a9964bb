#include "stages/colour/sources.hpp"

#include <string_view>

#include "core/error.hpp"
#include "stages/bands/layout.hpp"

namespace millrace::stages {
namespace {

using namespace stage;

/// By its description, which is ASCII in version 2 of the format and UTF-16 in version 4.
bool is_srgb_profile(const Blob& profile) {
  using namespace std::string_view_literals;
  const std::string_view text = profile.text();
  return text.find("sRGB") != std::string_view::npos ||
         text.find("s\0R\0G\0B"sv) != std::string_view::npos;
}

}  // namespace

void check_srgb_source(Context& context) {
  const ImageInfo& info = context.input().info;
  if (info.colour == Colour::cmyk) {
    fail(ErrorKind::job, "the image is CMYK, not sRGB; convert it with an `icc` stage first");
  }
  if (!info.icc_profile.empty() && !is_srgb_profile(info.icc_profile)) {
    context.warn(
        "the image's profile is not sRGB, but its values are read as sRGB; convert it with an "
        "`icc` stage first");
  }
}

void require_rgb_space(const Image& image) {
  const Space space = apparent_space(image);
  if (space == Space::lab || space == Space::hsv) {
    fail(ErrorKind::job, "the image is {}; convert it with 'colorspace: srgb' first",
         space == Space::lab ? "Lab" : "HSV");
  }
}

Colour apparent_colour(const ImageInfo& info) {
  if (info.colour != Colour::grey || plain_bands(info) == 1) {
    return info.colour;
  }
  if (plain_bands(info) != 3 || (info.alpha && info.alpha->band != 3)) {
    fail(ErrorKind::job,
         "the image's {} bands are neither grey nor RGB; pick one or three, as with "
         "'bands: [0, 1, 2]'",
         info.bands);
  }
  return Colour::rgb;
}

Space apparent_space(const Image& image) {
  return image.space == Space::linear || plain_bands(image.info) >= 3 ? image.space : Space::srgb;
}

}  // namespace millrace::stages
