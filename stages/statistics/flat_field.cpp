#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "graph/pixel_rules.hpp"
#include "graph/same_grid.hpp"
#include "graph/stored_values.hpp"
#include "stages/bands/layout.hpp"
#include "stages/builtin.hpp"
#include "stages/statistics/reductions.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

Image calibration_frame(Context& context, const char* parameter) {
  const std::string& name = context.arguments().text(parameter);
  const Image& frame = context.image(name);
  const ImageInfo& info = context.input().info;
  // A calibration frame belongs to the sensor, so only its size must match, not its georeferencing.
  const ImageInfo extent{.size = frame.info.size};
  SameGrid grid;
  grid.add("v", info);
  grid.add(name, extent);
  const bool lacks_only_alpha =
      info.alpha && info.alpha->band == frame.info.bands && info.bands == frame.info.bands + 1;
  if (frame.info.bands != 1 && frame.info.bands != info.bands && !lacks_only_alpha) {
    fail(ErrorKind::job, "\"{}\" has {} bands, but the image has {}; it needs as many, or one",
         name, frame.info.bands, info.bands);
  }
  return clear_to_nodata(context, physical_values(context, paired_by_name(context, frame, info)));
}

Image less_dark(Context& context, const Image& image, int alpha_band) {
  if (!context.arguments().has("dark")) {
    return image;
  }
  const Image dark = calibration_frame(context, "dark");
  const int bands = std::max(image.info.bands, dark.info.bands);
  const Call call{
      "flat_field", "subtract_dark", {bands, image.info.bands, dark.info.bands, alpha_band}};
  Image result =
      image.computed_by(context.add(image.info.size, bands, {{image.node}, {dark.node}}, call));
  result.info.bands = bands;
  return result;
}

Image build_flat_field(Context& context) {
  const Image& input = use_physical_values(context);
  const int alpha_band = alpha_band_of(input.info);
  const Image response = less_dark(context, calibration_frame(context, "flat"), -1);
  const Operand means =
      add_table_of(context, statistics::measure_summaries(context, response), response.info.bands,
                   [](const statistics::Summary& summary) { return std::array{summary.mean}; });
  const NodeId signal = less_dark(context, input, alpha_band).node;
  Call call{"flat_field", "flat_field", {input.info.bands, response.info.bands, alpha_band}, 8};
  call.marks_missing = true;
  Image result = input.computed_by(context.add({{signal}, {response.node}, means}, call));
  result.may_be_missing = true;
  if (input.info.kind != ImageKind::picture) {
    // A dim part of the flat can raise a value far beyond the input's type.
    context.mark_revised();
    result.info.type = context.float_type();
    result.info.nodata = NAN;
  }
  return result;
}

}  // namespace

Definition flat_field_stage() {
  return {.name = "flat_field",
          .summary = "Corrects uneven light: (v - dark) / (flat - dark) * mean(flat - dark)",
          .parameters = {{.name = "flat",
                          .kind = Kind::image,
                          .help = "A picture of an even, bright field",
                          .required = true},
                         {.name = "dark",
                          .kind = Kind::image,
                          .help = "A picture taken with no light; 0 if not given"}},
          .result = "the input's for a picture; else float32, or float64 at that precision",
          .examples = {"{flat: input, dark: grey}", "grey"},
          .build = build_flat_field};
}

}  // namespace millrace::stages
