#include "stages/stacks/depth_filters.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <utility>

namespace millrace::stages {

using namespace graph;

PlaneReading weighted_planes(Context& context, NodeId node, std::vector<double> weights,
                             Edge edge) {
  const int radius_z = static_cast<int>(weights.size()) - 1;
  PlaneReading reading = neighbouring_planes(context, node, radius_z, edge);
  // One more tap than the stack has planes is for those of zeros.
  reading.most_taps = std::min(reading.most_taps, context.node(node).axes.size_along('Z') + 1);
  reading.taps = [radius_z, weights = std::move(weights),
                  all = std::move(reading.taps)](std::int64_t position) {
    std::map<std::int64_t, double> joined;
    int offset = -radius_z;
    for (const Tap& tap : all(position).list) {
      joined[tap.position] += weights[std::abs(offset++)];
    }
    Taps taps{position};
    for (const auto& [plane, weight] : joined) {
      taps.list.push_back({plane, weight});
    }
    return taps;
  };
  return reading;
}

NodeId add_average_in_depth(Context& context, const Image& image, Edge edge,
                            const PlaneReading& reading,
                            const std::function<NodeId(NodeId, Edge)>& in_plane) {
  std::map<NodeId, PlaneOperands> windows;
  const auto add_sums = [&](NodeId node, Edge beyond, bool skips_missing) {
    const int bands = context.node(node).bands;
    windows[node] = add_plane_window(context, node, reading);
    const Call call{"depth_filters",
                    "sum_of_planes",
                    {bands, int{skips_missing}, beyond.ones_begin, beyond.ones_end},
                    4.0 * static_cast<double>(reading.most_taps)};
    return in_plane(add_plane_call(context, windows[node], (skips_missing ? 2 : 1) * bands, call),
                    beyond);
  };
  const auto add_centre = [&](NodeId node) {
    if (!windows.contains(node)) {
      const auto centre = [taps = reading.taps](std::int64_t position) {
        return Taps{taps(position).centre};
      };
      windows[node] = add_plane_window(context, node, {.taps = centre, .result = reading.result});
    }
    return add_centre_plane(context, windows[node], context.type_of(node));
  };
  return add_average(
      context, image, edge,
      {.apply = [&](NodeId node, Edge beyond) { return add_sums(node, beyond, false); },
       .centre = add_centre,
       .weigh_and_apply = [&](NodeId node, Edge beyond) { return add_sums(node, beyond, true); }});
}

NodeId add_median_of_planes(Context& context, const Image& image, const PlaneOperands& planes,
                            std::int64_t taps, bool keeps_holes) {
  constexpr double halving_cost = 90;
  const bool takes_lower = image.info.kind == ImageKind::labels;
  const std::int64_t side_px = 2 * planes.margin_px + 1;
  Call call{
      "box_median",
      "median_of_box",
      {image.info.bands, static_cast<int>(planes.margin_px), int{keeps_holes}, int{takes_lower}},
      halving_cost * static_cast<double>(side_px * side_px * taps)};
  // The mean of the middle two of an even count has a fraction.
  if (takes_lower || (!image.may_be_missing && taps % 2 == 1)) {
    call.type = context.type_of(image.node);
  }
  return add_plane_call(context, planes, image.info.bands, std::move(call));
}

}  // namespace millrace::stages
