#include "stages/terrain/relief.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "graph/pixel_rules.hpp"
#include "stages/bands/layout.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// The table that kernels/terrain.cl describes. Being one, it costs another file no compile.
Operand add_gradient_weights(Context& context, GroundSteps steps) {
  constexpr std::int64_t weights_per_row = 4;
  const Table table{[steps = std::move(steps)](const Rect& rect, std::span<double> values) {
    // Horn's sums are 8 times the rise over one pixel.
    constexpr double share = 1.0 / 8;
    for (std::int64_t row = 0; row < rect.height; ++row) {
      const Affine to_pixels = steps(rect.y + row).inverse();
      const std::array weights{share * to_pixels.across.x, share * to_pixels.across.y,
                               share * to_pixels.down.x, share * to_pixels.down.y};
      std::ranges::copy(weights, values.begin() + row * weights_per_row);
    }
  }};
  return {context.add_table({weights_per_row, context.input().info.size.height}, table),
          [](const Rect& result) { return Rect{0, result.y, weights_per_row, result.height}; }};
}

}  // namespace

Image add_relief(Context& context, GroundSteps steps, Call call) {
  const Image& input = context.input();
  call.arguments.emplace(call.arguments.begin(), static_cast<int>(input.may_be_missing));
  const Operand heights = neighbourhood(input.node, 1, 1, edge_argument(context));
  const Operand weights = add_gradient_weights(context, std::move(steps));
  Image result = input.float_by(context.add({heights, weights}, std::move(call)));
  replace_bands(result.info, 1, 1, Colour::grey);
  result.space = Space::srgb;
  result.white_of_colours = default_white(SampleType::uint8);
  return result;
}

}  // namespace millrace::stages
