#include "graph/unscale.hpp"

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
  return {"unscale", "unscale", {info.bands, std::move(factors)}, 2};
}

Image describe_unscaled(const Image& image, NodeId node, SampleType float_type) {
  Image result = image.float_by(node, float_type);
  // A unit is that of the unscaled values.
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
  graph.push_back(
      {"unscale", input.info.size, input.info.bands, {{input.node}}, unscaling_call(input.info)});
  return describe_unscaled(input, graph.size() - 1, float_type);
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

}  // namespace millrace::graph
