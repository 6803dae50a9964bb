#include <algorithm>

#include "graph/pixel_rules.hpp"
#include "graph/stored_values.hpp"
#include "stages/builtin.hpp"
#include "stages/stacks/depth_filters.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// The stack that is projected, with its clear pixels as nodata.
struct Projected {
  Image image;
  char axis = 'Z';
  std::int64_t size = 1;

  int bands() const { return image.info.bands; }
};

NodeId add_extreme(Context& context, const Projected& stack, bool is_largest) {
  return add_running_total(context, stack.image.node, stack.axis, stack.bands(),
                           {.file = "project",
                            .function = "run_extreme",
                            .arguments = {stack.bands(), int{is_largest}},
                            .cost = 6,
                            .only_moves = true,
                            .type = context.type_of(stack.image.node)});
}

/// Whether the samples are integers whose sum may have more digits than float32 holds.
bool has_long_sums(const NodeType& type, std::int64_t count) {
  return type.integer && std::max(traits(*type.integer).highest, -traits(*type.integer).lowest) *
                                 static_cast<double>(count) >
                             0x1p24;
}

NodeId add_sum(Context& context, const Projected& stack, bool is_mean) {
  const NodeType type = context.type_of(stack.image.node);
  const bool is_compensated = !type.integer || has_long_sums(type, stack.size);
  const bool counts = stack.image.may_be_missing;
  const NodeId totals = add_running_total(
      context, stack.image.node, stack.axis,
      (1 + int{is_compensated} + int{counts}) * stack.bands(),
      {"project", "run_sum", {stack.bands(), int{is_compensated}, int{counts}}, 8});
  return context.add(stack.image.info.size, stack.bands(), {{totals}},
                     {"project",
                      "finish_sum",
                      {stack.bands(), int{is_compensated}, int{counts}, int{is_mean},
                       static_cast<double>(stack.size)},
                      6});
}

NodeId add_deviation(Context& context, const Projected& stack) {
  const NodeId totals = add_running_total(context, stack.image.node, stack.axis, 4 * stack.bands(),
                                          {"project", "run_deviation", {stack.bands()}, 8});
  return context.add(stack.image.info.size, stack.bands(), {{totals}},
                     {"project", "finish_deviation", {stack.bands()}, 8});
}

NodeId add_median(Context& context, const Projected& stack) {
  const auto every_plane = [size = stack.size](std::int64_t) {
    Taps taps;
    for (std::int64_t position = 0; position < size; ++position) {
      taps.list.push_back({position});
    }
    return taps;
  };
  const PlaneOperands planes =
      add_plane_window(context, stack.image.node,
                       {stack.axis, stack.size, stack.size, every_plane,
                        NodeAxis{{stack.axis}, std::nullopt}, PlaneRing::Use::whole});
  // A second ring keeps the median, so that it is not found again for each plane that uses it.
  return add_plane_range(context,
                         add_median_of_planes(context, stack.image, planes, stack.size, false),
                         stack.axis, 0, 1);
}

/// Describes a sum or a deviation, which is another quantity than the samples.
Image float_result(Context& context, const Projected& stack, NodeId node, bool is_sum) {
  if (is_sum && has_long_sums(context.type_of(stack.image.node), stack.size)) {
    context.prefer_float64();
  }
  Image result = stack.image.float_by(node, context.float_type());
  result.info.kind = ImageKind::measurement;
  result.info.alpha.reset();
  result.info.icc_profile = {};
  return result;
}

Image build_project(Context& context) {
  const std::string& op = context.arguments().text("op");
  const bool is_new_quantity = op == "sum" || op == "std";
  const bool is_reversed = std::ranges::any_of(
      context.input().info.metadata.bands, [](const BandMetadata& band) { return band.scale < 0; });
  const Image input =
      is_new_quantity || is_reversed ? use_physical_values(context) : context.input();
  // Plain pages are whichever axis the job asks for.
  const bool is_along_t =
      context.arguments().text("along") == "t" && !context.node(input.node).axes.has_plain_pages;
  const char axis = is_along_t ? 'T' : 'Z';
  const Projected stack{clear_to_nodata(context, input), axis,
                        axis_of(context, input.node, axis).axis.size};
  if (is_new_quantity) {
    const bool is_sum = op == "sum";
    return float_result(context, stack,
                        is_sum ? add_sum(context, stack, false) : add_deviation(context, stack),
                        is_sum);
  }

  Image result;
  if (op == "mean") {
    result = input.filtered_by(add_sum(context, stack, true));
  } else if (op == "median") {
    const NodeId median = add_median(context, stack);
    result = input.info.kind == ImageKind::labels ? input.selected_by(median)
                                                  : input.filtered_by(median);
  } else {
    result = input.selected_by(add_extreme(context, stack, op == "max"));
  }
  if (result.info.alpha) {
    result.node = add_nodata_to_clear(context, result);
  }
  return result;
}

}  // namespace

Definition project_stage() {
  return {.name = "project",
          .summary = "Makes one plane of all those along z or t, skipping nodata and clear pixels",
          .parameters = {{.name = "op",
                          .kind = Kind::choice,
                          .help = "What is taken of the valid samples",
                          .fallback = std::string("max"),
                          .choices = {"max", "min", "mean", "sum", "median", "std"}},
                         {.name = "along",
                          .kind = Kind::choice,
                          .help = "The axis; plain pages count as either",
                          .fallback = std::string("z"),
                          .choices = {"z", "t"}}},
          .result = "the input's; for sum and std float32, or float64 where a sum needs it",
          .same_as = "NumPy's `nanmax`, `nanmin`, `nanmean`, `nansum`, `nanmedian` and `nanstd`",
          .examples = {"max", "mean", "median", "{op: std, along: t}"},
          .build = build_project};
}

}  // namespace millrace::stages
