#include <string_view>

#include "core/error.hpp"
#include "stage/pixel_rules.hpp"
#include "stages/builtin.hpp"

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

Image build_linearize(Context& context) {
  const Image& input = context.input();
  if (input.info.colour == Colour::cmyk) {
    fail(ErrorKind::job, "the image is CMYK, not sRGB; convert it with an icc transform first");
  }
  if (!input.info.icc_profile.empty() && !is_srgb_profile(input.info.icc_profile)) {
    context.warn(
        "the image's profile is not sRGB, but its values are read as sRGB; convert it with an icc "
        "transform first");
  }
  const Call call{"linearize", "linearize", tone_arguments(input.info), 45};
  Image result = input.float32_by(context.add({{input.node}}, call));
  result.info.white = 1;
  result.info.icc_profile = {};
  return result;
}

}  // namespace

Definition linearize_stage() {
  return {.name = "linearize",
          .summary = "sRGB to linear light from 0 to 1, as float32",
          .result = "float32",
          .same_as = "IEC 61966-2-1",
          .examples = {"{}"},
          .build = build_linearize};
}

}  // namespace millrace::stages
