#include "stages/colour/sources.hpp"

#include "core/error.hpp"
#include "stages/bands/layout.hpp"

namespace millrace::stages {
using namespace graph;

const Image& use_srgb_values(Context& context, IccConverter& converter) {
  const ImageInfo& info = context.input().info;
  if (info.colour == Colour::cmyk) {
    fail(ErrorKind::job, "the image is CMYK, not sRGB; convert it with an `icc` stage first");
  }
  context.replace_input(converter.to_srgb(context, context.input()));
  return context.input();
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
