#include "graph/pixel_rules.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/error.hpp"

namespace millrace::graph {
namespace {

/// Raises an alpha mask to the least value that is not stored as 0, so that no valid pixel is lost.
/// Missing pixels must have nodata in their alpha or, with `zero_is_clear`, exactly 0.
NodeId add_mask_floor(Context& context, const Image& image, bool zero_is_clear) {
  const ImageInfo& info = image.info;
  const SampleTraits& sample = traits(info.type);
  const double least = sample.is_float ? std::numeric_limits<float>::min() : 1;
  return context.add({{image.node}},
                     {.file = "clear_pixels",
                      .function = "keep_mask_nonzero",
                      .arguments = {info.bands, alpha_band_of(info), int{sample.lowest < 0},
                                    int{zero_is_clear}, least},
                      .type = sample.is_float ? NodeType{} : context.type_of(image.node)});
}

NodeId add_masked_average(Context& context, const Image& image, const Average& filter) {
  const int bands = image.info.bands;
  const NodeId valid = clear_to_nodata(context, image).node;
  const NodeId weighted =
      context.add(image.info.size, 2 * bands, {{valid}}, {"pixel_rules", "weigh", {bands, -1}, 4});
  const NodeId sums = filter.apply(weighted, {});
  Image result = image;
  result.node =
      context.add({{filter.centre(valid)}, {sums}},
                  {"clear_pixels", "renormalise_masked", {bands, alpha_band_of(image.info)}, 4});
  result.node = add_mask_floor(context, result, false);
  return add_nodata_to_clear(context, result);
}

}  // namespace

Parameter edge_parameter() {
  return {.name = "edge",
          .kind = Kind::choice,
          .help = "What lies beyond the image: its edge pixel, its reflection, or 0",
          .fallback = std::string("clamp"),
          .choices = {"clamp", "mirror", "zero"}};
}

Edge edge_argument(const Context& context) {
  const std::string& name = context.arguments().text("edge");
  if (name == "clamp") {
    return {Edge::Mode::clamp};
  }
  return {name == "mirror" ? Edge::Mode::mirror : Edge::Mode::zero};
}

Operand neighbourhood(NodeId node, std::int64_t halo_x_px, std::int64_t halo_y_px, Edge edge) {
  return {node, [=](const Rect& result) { return result.grown(halo_x_px, halo_y_px); }, edge};
}

int alpha_band_of(const ImageInfo& info) {
  return info.alpha ? info.alpha->band : -1;
}

int weighting_band(const ImageInfo& info) {
  return info.alpha && !info.alpha->associated ? info.alpha->band : -1;
}

NodeId add_average(Context& context, const Image& image, Edge edge, const Average& filter) {
  if (has_alpha_mask(image.info)) {
    ensure(filter.centre != nullptr, "filters are wrapped in skipping_masked_pixels()");
    return add_masked_average(context, image, filter);
  }
  const int bands = image.info.bands;
  const int alpha_band = weighting_band(image.info);
  const auto rule = [&](const char* function) {
    return Call{"pixel_rules", function, {bands, alpha_band}, 4};
  };
  if (!image.may_be_missing && alpha_band < 0) {
    return filter.apply(image.node, edge);
  }
  if (!image.may_be_missing) {
    const NodeId weighted = context.add({{image.node}}, rule("multiply_by_alpha"));
    return context.add({{filter.apply(weighted, edge)}}, rule("divide_by_alpha"));
  }

  // Beyond a zero edge alpha is 0, so there only alpha itself has any weight.
  edge.ones_begin = alpha_band < 0 ? bands : bands + alpha_band;
  edge.ones_end = alpha_band < 0 ? 2 * bands : edge.ones_begin + 1;
  const NodeId sums =
      alpha_band < 0 && filter.weigh_and_apply
          ? filter.weigh_and_apply(image.node, edge)
          : filter.apply(context.add(image.info.size, 2 * bands, {{image.node}}, rule("weigh")),
                         edge);
  const NodeId centre = filter.centre ? filter.centre(image.node) : image.node;
  return context.add({{centre}, {sums}}, rule("renormalise"));
}

std::vector<Argument> tone_arguments(const ImageInfo& info) {
  const bool associated = info.alpha && info.alpha->associated;
  std::vector<Argument> arguments;
  for (const int number : {info.bands, alpha_band_of(info), static_cast<int>(associated)}) {
    arguments.emplace_back(number);
  }
  arguments.emplace_back(info.white);
  return arguments;
}

Call tone_call(std::string file, std::string function, const ImageInfo& info, double cost) {
  Call call{std::move(file), std::move(function), tone_arguments(info), cost};
  call.maps_samples = !info.alpha || !info.alpha->associated;
  return call;
}

Image with_straight_colour(Context& context, const Image& image) {
  if (!image.info.alpha || !image.info.alpha->associated) {
    return image;
  }
  return image.computed_by(context.add(
      {{image.node}}, {"pixel_rules", "straighten_colour", tone_arguments(image.info), 8}));
}

Image add_binarised(Context& context, const Image& input, const Operand& levels, Call call) {
  // Alpha is only scaled, so it may have a fraction.
  if (!input.info.alpha) {
    call.type = NodeType{SampleType::uint8, context.type_of(input.node).may_be_missing};
  }
  Image image = input.computed_by(context.add({{input.node}, levels}, std::move(call)));
  image.info.type = SampleType::uint8;
  image.info.white = default_white(SampleType::uint8);
  image.info.nodata = input.may_be_missing ? std::optional(1.0) : std::nullopt;
  image.info.icc_profile = {};
  image.info.metadata.forget_quantities();
  if (image.info.alpha) {
    image.info.alpha->associated = false;
  }
  return image;
}

void allow_missing_samples(Image& image) {
  ImageInfo& info = image.info;
  image.may_be_missing = true;
  if (!info.nodata && traits(info.type).is_float) {
    info.nodata = NAN;
  }
  info.masked = info.masked || (!info.nodata && !info.alpha);
}

void record_missing_pixels(Context& context, Image& image) {
  if (image.info.alpha) {
    image.node = add_nodata_to_clear(context, image);
  } else {
    allow_missing_samples(image);
  }
}

Image precise_float_image(Context& context, const Image& model, NodeId result) {
  if (context.float_type() != SampleType::float32) {
    context.mark_revised();
  }
  return model.float_by(result, context.float_type());
}

void set_band_count(ImageInfo& info, int bands) {
  if (info.bands != bands) {
    info.bands = bands;
    info.colour = bands == 3 ? Colour::rgb : Colour::grey;
    info.alpha.reset();
    info.icc_profile = {};
  }
  if (std::ssize(info.metadata.bands) != bands) {
    info.metadata.bands.clear();
  }
}

Parameter type_parameter() {
  Parameter parameter{.name = "type",
                      .kind = Kind::choice,
                      .help = "The new type, which sets the new white; the input's if not given"};
  for (const SampleTraits& sample : sample_types()) {
    parameter.choices.emplace_back(sample.name);
  }
  return parameter;
}

void apply_type_argument(const Context& context, ImageInfo& info) {
  const Arguments& arguments = context.arguments();
  if (arguments.has("type")) {
    info.type =
        std::ranges::find(sample_types(), arguments.text("type"), &SampleTraits::name)->type;
    info.white = default_white(info.type);
  }
  if (traits(info.type).is_float) {
    info.nodata = NAN;
  }
}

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

Image only_band(Context& context, const Image& image) {
  const ImageInfo& info = image.info;
  if (info.bands == 1) {
    return image;
  }
  if (info.bands > 2 || !info.alpha) {
    fail(ErrorKind::job, "it takes one band, but the image has {}; pick one, as with 'bands: {}'{}",
         info.bands, info.alpha ? fmt::format("[0, {}]", info.alpha->band) : "0",
         info.colour == Colour::rgb
             ? ", or if the file has a palette, give the input 'palette: index'"
             : "");
  }
  Image result = clear_to_nodata(context, image);
  result.node = context.add(info.size, 1, {{result.node}},
                            {.file = "bands",
                             .function = "pick_bands",
                             .arguments = {1, std::vector{0.0}},
                             .only_moves = true});
  result.info.bands = 1;
  result.info.masked = !info.nodata;
  result.info.metadata.bands.resize(std::min<std::size_t>(info.metadata.bands.size(), 1));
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

void protect_rescaled_mask(Context& context, Image& result) {
  if (context.has_input() && has_alpha_mask(result.info) && !traits(result.info.type).is_float &&
      result.info.white != context.input().info.white) {
    context.mark_revised();
    result.node = add_mask_floor(context, result, true);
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
    result.node = add_mask_floor(context, result, false);
    result.node = add_nodata_to_clear(context, result);
    return result;
  };
}

}  // namespace millrace::graph
