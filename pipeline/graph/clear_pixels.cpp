#include "graph/clear_pixels.hpp"

#include <limits>
#include <utility>

#include "graph/pixel_rules.hpp"

namespace millrace::graph {
namespace {

Call mask_floor_call(const ImageInfo& info, bool zero_is_clear) {
  const SampleTraits& sample = traits(info.type);
  const double least = sample.is_float ? std::numeric_limits<float>::min() : 1;
  return {"clear_pixels",
          "keep_mask_nonzero",
          {info.bands, alpha_band_of(info), int{sample.lowest < 0}, int{zero_is_clear}, least}};
}

}  // namespace

bool has_alpha_mask(const ImageInfo& info) {
  return info.alpha && info.alpha->is_mask && !info.alpha->associated;
}

Image clear_to_nodata(Context& context, const Image& image) {
  if (!image.info.alpha) {
    return image;
  }
  context.mark_revised();
  Image result = image;
  result.node =
      context.add({{image.node}}, {.file = "clear_pixels",
                                   .function = "clear_to_nodata",
                                   .arguments = {image.info.bands, image.info.alpha->band},
                                   .only_moves = true,
                                   .marks_missing = true});
  result.info.alpha.reset();
  result.may_be_missing = true;
  return result;
}

NodeId add_nodata_to_clear(Context& context, const Image& image) {
  const ImageInfo& info = image.info;
  return context.add({{image.node}}, {.file = "clear_pixels",
                                      .function = "nodata_to_clear",
                                      .arguments = {info.bands, alpha_band_of(info),
                                                    int{info.nodata || info.masked}},
                                      .only_moves = true});
}

NodeId add_nonzero_mask(Context& context, const Image& image) {
  return context.add({{image.node}}, mask_floor_call(image.info, false));
}

void protect_rescaled_mask(Context& context, Image& result) {
  if (context.has_input() && has_alpha_mask(result.info) && !traits(result.info.type).is_float &&
      result.info.white != context.input().info.white) {
    context.mark_revised();
    result.node = context.add({{result.node}}, mask_floor_call(result.info, true));
  }
}

Build skipping_masked_pixels(Build build, MaskBand mask_band) {
  return [build = std::move(build), mask_band](Context& context) {
    const Image& input = context.input();
    if (!has_alpha_mask(input.info)) {
      return build(context);
    }
    Image valid = clear_to_nodata(context, input);
    if (mask_band == MaskBand::unchanged) {
      valid.info.alpha = input.info.alpha;
    }
    context.replace_input(valid);
    Image result = build(context);
    if (result.node == valid.node) {
      return input;
    }
    result.info.alpha = input.info.alpha;
    result.may_be_missing = input.may_be_missing;
    if (!input.may_be_missing && !traits(result.info.type).is_float) {
      result.info.nodata.reset();
    }
    result.node = add_nonzero_mask(context, result);
    result.node = add_nodata_to_clear(context, result);
    return result;
  };
}

}  // namespace millrace::graph
