#include "stage/unscale.hpp"

#include <utility>

namespace millrace::stage {

Image apply_unscale_key(Graph& graph, Image input, std::optional<bool> unscale) {
  input.scale_is_chosen = unscale.has_value();
  if (!unscale.value_or(false)) {
    return input;
  }
  std::vector<BandMetadata> bands = input.info.metadata.bands;
  bands.resize(input.info.bands);
  std::vector<double> factors;
  for (const BandMetadata& band : bands) {
    factors.insert(factors.end(), {band.scale, band.offset});
  }
  Call call{"unscale", "unscale", {input.info.bands, std::move(factors)}, 2};
  graph.push_back({"unscale", input.info.size, input.info.bands, {{input.node}}, std::move(call)});

  Image result = input.float32_by(graph.size() - 1);
  // A unit is that of the unscaled values.
  for (std::size_t band = 0; band < result.info.metadata.bands.size(); ++band) {
    result.info.metadata.bands[band].unit = bands[band].unit;
  }
  return result;
}

}  // namespace millrace::stage
