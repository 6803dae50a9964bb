#include "core/moves.hpp"
#include "stages/builtin.hpp"
#include "stages/resize/resampling.hpp"
#include "stages/resize/target_size.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

std::string resize_filter(Context& context) {
  if (context.input().info.kind != ImageKind::labels || !context.arguments().is_default("filter")) {
    return context.arguments().text("filter");
  }
  context.mark_revised();
  context.record_choice("nearest");
  return "nearest";
}

Image build_resize(Context& context) {
  const Image& input = context.input();
  const TargetSize target = target_size(context);
  Image result = add_resampled(context, input, resize_filter(context),
                               Resampling::of_whole(input.info.size, target.resized));
  if (target.kept.size() != target.resized) {
    result.node = context.add_crop(result.node, target.kept);
  }
  result.info = cropped(resized(result.info, target.resized), target.kept);
  return result;
}

}  // namespace

Definition resize_stage() {
  return {
      .name = "resize",
      .summary = "Changes the size, with antialiasing when it shrinks",
      .parameters = {{.name = "scale",
                      .help = "Multiplies both sides",
                      .minimum = 0,
                      .maximum = max_side_px,
                      .above_minimum = true},
                     {.name = "like", .kind = Kind::image, .help = "Takes this image's size"},
                     pixels_parameter("width", 1, "Alone, it keeps the aspect"),
                     pixels_parameter("height", 1, "Alone, it keeps the aspect"),
                     {.name = "fit",
                      .kind = Kind::choice,
                      .help = "With both sides: fit inside, cover and crop the middle, or stretch",
                      .fallback = std::string("inside"),
                      .choices = {"inside", "cover", "stretch"}},
                     {.name = "enlarge",
                      .kind = Kind::boolean,
                      .help = "Whether a side may grow",
                      .fallback = true},
                     {.name = "filter",
                      .kind = Kind::choice,
                      .help = "How samples are weighted; mode takes the commonest. For labels "
                              "the default is nearest",
                      .fallback = std::string("lanczos3"),
                      .choices = {"lanczos3", "cubic", "linear", "box", "nearest", "mode"}}},
      .same_as = "Pillow's `resize` of a float image",
      .examples = {"0.7", "1.7", "{scale: 0.4, filter: mode}"},
      .build = build_resize};
}

}  // namespace millrace::stages
