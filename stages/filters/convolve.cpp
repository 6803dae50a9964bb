#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "graph/pixel_rules.hpp"
#include "graph/stored_values.hpp"
#include "stages/builtin.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// This many doubles fit in the 64 KiB of constant memory that every device has.
constexpr std::size_t max_mask_weights = 89 * 89;

struct Mask {
  int width = 0;
  int height = 0;
  std::vector<double> weights;
  double sum = 0;
};

Mask checked_mask(const Matrix& rows) {
  Mask mask{static_cast<int>(rows.front().size()), static_cast<int>(rows.size())};
  if (mask.width % 2 == 0 || mask.height % 2 == 0) {
    fail(ErrorKind::job, "the mask is {}x{}; both sides must be odd", mask.width, mask.height);
  }
  double magnitude = 0;
  for (const std::vector<double>& row : rows) {
    for (const double weight : row) {
      mask.weights.push_back(weight);
      mask.sum += weight;
      magnitude += std::abs(weight);
    }
  }
  if (mask.weights.size() > max_mask_weights) {
    fail(ErrorKind::job, "the mask has {} weights; the limit is {}", mask.weights.size(),
         max_mask_weights);
  }
  // Decimal weights that add up to 0 as written miss it by a rounding error.
  if (std::abs(mask.sum) < magnitude * 1e-12) {
    mask.sum = 0;
  }
  return mask;
}

NodeId add_correlation(Context& context, NodeId node, Edge edge, const Mask& mask,
                       bool fill_missing) {
  return context.add({neighbourhood(node, mask.width / 2, mask.height / 2, edge)},
                     {"convolve",
                      "correlate",
                      {context.node(node).bands, mask.width, mask.height, mask.weights,
                       static_cast<int>(fill_missing)},
                      3.0 * mask.width * mask.height});
}

Image build_convolve(Context& context) {
  const Arguments& arguments = context.arguments();
  Mask mask = checked_mask(arguments.matrix("mask"));
  double divisor = mask.sum == 0 ? 1 : mask.sum;
  if (arguments.has("divisor")) {
    divisor = arguments.number("divisor");
  }
  if (divisor == 0) {
    fail(ErrorKind::job, "the divisor is 0; leave it out to divide by the mask's sum");
  }

  const bool keeps_levels =
      std::abs(mask.sum / divisor - 1) < 1e-6 && arguments.number("offset") == 0;
  // The input's scale and offset hold for the result only if the mask keeps levels.
  const Image& input = keeps_levels ? context.input() : use_physical_values(context);
  const Edge edge = edge_argument(context);
  const bool is_blur = mask.sum > 0 && std::ranges::min(mask.weights) >= 0;
  NodeId sums = 0;
  if (is_blur && (input.may_be_missing || weighting_band(input.info) >= 0)) {
    for (double& weight : mask.weights) {
      weight /= mask.sum;
    }
    divisor /= mask.sum;
    sums = add_average(context, input, edge, {[&](NodeId node, Edge weighted_edge) {
                         return add_correlation(context, node, weighted_edge, mask, false);
                       }});
  } else {
    sums = add_correlation(context, input.node, edge, mask, input.may_be_missing);
  }
  const Call finish{
      "convolve", "divide_and_offset", {input.info.bands, divisor, arguments.number("offset")}, 5};
  Image result = input.filtered_by(context.add({{sums}}, finish));
  if (!keeps_levels) {
    result.info.metadata.palette.clear();
    result.info.metadata.forget_quantities();
  }
  return result;
}

}  // namespace

Definition convolve_stage() {
  return {
      .name = "convolve",
      .summary = "Applies a mask of weights, as it is written",
      .parameters = {{.name = "mask",
                      .kind = Kind::matrix,
                      .help = "Rows of weights; both sides odd",
                      .required = true},
                     {.name = "divisor", .help = "The mask's sum if not given, or 1 if that is 0"},
                     {.name = "offset", .help = "Added after dividing", .fallback = 0.0},
                     edge_parameter()},
      .same_as = "SciPy's `ndimage.correlate`",
      .examples = {"[[0, -1, 0], [-1, 5, -1], [0, -1, 0]]",
                   "{mask: [[1, 0, -2, 4, 1]], edge: zero}"},
      .build = skipping_masked_pixels(build_convolve, MaskBand::filtered)};
}

}  // namespace millrace::stages
