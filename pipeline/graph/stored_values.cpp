#include "graph/stored_values.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace millrace::graph {
namespace {

Call unscaling_call(const ImageInfo& info) {
  std::vector<BandMetadata> bands = info.metadata.bands;
  bands.resize(info.bands);
  std::vector<double> factors;
  for (const BandMetadata& band : bands) {
    factors.insert(factors.end(), {band.scale, band.offset});
  }
  return {"unscale", "unscale", {info.bands, LaunchReals{std::move(factors)}}, 2};
}

Image describe_unscaled(const Image& image, NodeId node, SampleType float_type) {
  Image result = image.float_by(node, float_type);
  // A band's unit describes its physical values, so it still holds.
  for (std::size_t band = 0; band < result.info.metadata.bands.size(); ++band) {
    result.info.metadata.bands[band].unit = image.info.metadata.bands[band].unit;
  }
  return result;
}

}  // namespace

Image apply_unscale_key(Graph& graph, Image input, std::optional<bool> unscale,
                        SampleType float_type) {
  input.scale_is_chosen = unscale.has_value();
  if (!unscale.value_or(false)) {
    return input;
  }
  if (float_type != SampleType::float32) {
    input.info.revision = Revision::second;
  }
  const NodeId node = add_node(
      graph,
      {"unscale", input.info.size, input.info.bands, {{input.node}}, unscaling_call(input.info)});
  return describe_unscaled(input, node, float_type);
}

Image physical_values(Context& context, const Image& image) {
  if (image.scale_is_chosen || !image.info.metadata.is_scaled()) {
    return image;
  }
  context.mark_revised();
  return describe_unscaled(image, context.add({{image.node}}, unscaling_call(image.info)),
                           context.float_type());
}

const Image& use_physical_values(Context& context) {
  context.replace_input(physical_values(context, context.input()));
  return context.input();
}

Image add_palette_colours(Context& context, const Image& indexed) {
  const auto& palette = indexed.info.metadata.palette;
  const bool is_grey = std::ranges::all_of(
      palette, [](const auto& colour) { return colour[0] == colour[1] && colour[1] == colour[2]; });
  const int colours = is_grey ? 1 : 3;
  std::vector<double> table;
  for (const auto& colour : palette) {
    for (int band = 0; band < colours; ++band) {
      table.push_back(colour[band] >> 8);
    }
  }

  const int bands = indexed.info.bands + colours - 1;
  const Call call{
      "palette",
      "look_up_palette",
      {static_cast<int>(palette.size()), colours, bands, UINT8_MAX / indexed.info.white},
      8};
  Image result = indexed.computed_by(context.add(
      indexed.info.size, bands, {{indexed.node}, context.add_numbers(std::move(table))}, call));

  ImageInfo& info = result.info;
  info.bands = bands;
  info.type = SampleType::uint8;
  info.white = default_white(info.type);
  info.colour = is_grey ? Colour::grey : Colour::rgb;
  info.kind = ImageKind::picture;
  info.masked = info.masked || info.nodata.has_value();
  info.nodata.reset();
  info.metadata.palette.clear();
  info.metadata.bands.clear();
  if (info.alpha) {
    info.alpha->band += colours - 1;
  }
  return result;
}

}  // namespace millrace::graph
