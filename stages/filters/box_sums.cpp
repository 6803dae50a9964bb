#include "stages/filters/box_sums.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/pixel_rules.hpp"
#include "stages/filters/common.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// One pass along an axis. Its run has 2 * block_pairs + 1 shorter runs (blocks), and single pixels
/// for the rest.
struct RunLevel {
  int run_px = 1;
  int block_px = 1;
  int block_pairs = 0;

  int blocks_reach_px() const { return block_pairs * block_px; }
  int terms() const { return run_px - (2 * block_pairs + 1) * (block_px - 1); }
};

int terms_and_passes(const std::vector<RunLevel>& levels) {
  constexpr int terms_for_a_pass = 8;
  int sum = 0;
  for (const RunLevel& level : levels) {
    sum += level.terms() + terms_for_a_pass;
  }
  return sum;
}

/// Returns the cheapest series of passes that gives a run of an odd length, shortest run first.
std::vector<RunLevel> run_levels(int run_px) {
  constexpr int most_blocks = 15;
  std::vector<RunLevel> best{{run_px}};
  for (int blocks = 3; blocks <= std::min(most_blocks, run_px / 3); blocks += 2) {
    const int odd_block_px = (run_px / blocks - 1) | 1;
    std::vector<RunLevel> levels = run_levels(odd_block_px);
    levels.push_back({run_px, odd_block_px, blocks / 2});
    if (terms_and_passes(levels) < terms_and_passes(best)) {
      best = std::move(levels);
    }
  }
  return best;
}

/// The runs along one axis of `source`.
struct RunAxis {
  NodeId source = 0;
  bool vertical = false;
  int radius_px = 0;
  Edge edge;
  int result_bands = 1;
  /// Gives the function, its cost for each term, and the arguments that follow RUN_PARAMETERS.
  std::function<Call(bool is_first_level)> call;
};

/// Adapts a map that is written for the horizontal axis to either axis.
RegionMap along_run_axis(bool vertical, const RegionMap& map) {
  return
      [=](const Rect& rect) { return vertical ? map(rect.transposed()).transposed() : map(rect); };
}

/// Returns the window on the source for a level whose own image has `margin_px` more pixels at both
/// ends.
Operand run_singles(const RunAxis& axis, std::int64_t length_px, int margin_px, int reach_px) {
  const std::int64_t radius_px = axis.radius_px;
  const auto window = [=](const Rect& rect) {
    // A RegionMap must reach as far into the image as it leaves it, even for a rectangle that lies
    // wholly in the margin.
    const std::int64_t left = std::min(rect.x - margin_px - reach_px, length_px - radius_px);
    const std::int64_t right = std::max(rect.right() - margin_px + reach_px, radius_px);
    return Rect{left, rect.y, right - left, rect.height};
  };
  return {.node = axis.source,
          .window = along_run_axis(axis.vertical, window),
          .edge = axis.edge,
          .format = BufferFormat::typed};
}

Operand run_blocks(NodeId blocks, bool vertical, int reach_px) {
  const auto window = [reach_px](const Rect& rect) {
    return rect.grown(reach_px, 0).moved(reach_px, 0);
  };
  return {
      .node = blocks, .window = along_run_axis(vertical, window), .format = BufferFormat::typed};
}

/// Adds the passes along one axis. No edge mode gives the blocks that lie beyond the image, so each
/// level's image has a margin of them.
NodeId add_runs(Context& context, const RunAxis& axis) {
  const std::vector<RunLevel> levels = run_levels(2 * axis.radius_px + 1);
  const Size image = context.node(axis.source).size;
  int margin_px = 0;
  for (const RunLevel& level : levels) {
    margin_px += level.blocks_reach_px();
  }
  NodeId node = axis.source;
  for (const RunLevel& level : levels) {
    const bool is_first = node == axis.source;
    const int reach_px = level.blocks_reach_px();
    margin_px -= reach_px;
    const Operand singles =
        run_singles(axis, axis.vertical ? image.height : image.width, margin_px, level.run_px / 2);
    Call call = axis.call(is_first);
    call.cost *= level.terms() + 2;
    call.arguments.insert(call.arguments.begin(),
                          {static_cast<int>(axis.vertical), LaunchInt{level.run_px / 2},
                           LaunchInt{level.block_pairs}, LaunchInt{level.block_px},
                           LaunchInt{is_first ? -margin_px : reach_px}, LaunchInt{-margin_px}});
    const Rect grown =
        Rect::of(image).grown(axis.vertical ? 0 : margin_px, axis.vertical ? margin_px : 0);
    node = context.add(grown.size(), axis.result_bands,
                       {is_first ? singles : run_blocks(node, axis.vertical, reach_px), singles},
                       std::move(call));
  }
  return node;
}

/// What kernels/filters/integer_box_sums.cl sums. Each value is the highest power of a sample.
enum class Powers { samples = 1, samples_and_squares = 2 };

/// Whether integer sums over the square are exact, and quicker than runs.
bool suits_integer_sums(const NodeType& type, Powers powers, int radius_px) {
  // A GPU sums each row of a square sample by sample.
  constexpr int largest_radius_px = 127;
  if (!type.integer || type.may_be_missing || radius_px > largest_radius_px) {
    return false;
  }
  const double largest = std::max(traits(*type.integer).highest, -traits(*type.integer).lowest);
  const double side_px = 2 * radius_px + 1;
  return std::pow(largest, static_cast<int>(powers)) * side_px <= 0x1p24 &&
         largest * side_px * side_px < 0x1p31;
}

NodeId add_integer_sums(Context& context, NodeId node, Powers powers, int radius_px, Edge edge) {
  constexpr int strip_px = 64;
  const int bands = context.node(node).bands;
  const Size size = context.node(node).size;
  const double side_px = 2 * radius_px + 1;
  Operand samples = neighbourhood(node, 0, radius_px, edge);
  samples.format = BufferFormat::typed;
  const NodeId columns = context.add(size, static_cast<int>(powers) * bands, {samples},
                                     {.file = "integer_box_sums",
                                      .function = "sum_columns",
                                      .arguments = {bands, LaunchInt{radius_px, true}},
                                      .cost = 4 + 2 * side_px / strip_px,
                                      .strip_px = strip_px});
  const bool is_mean = powers == Powers::samples;
  return context.add(size, is_mean ? bands : 3 * bands,
                     {neighbourhood(columns, radius_px, 0, edge)},
                     {"integer_box_sums",
                      is_mean ? "mean_of_columns" : "moments_of_columns",
                      {bands, LaunchInt{radius_px, true}, 1 / (side_px * side_px)},
                      20 + side_px / 4});
}

}  // namespace

NodeId add_box_mean(Context& context, NodeId node, int radius_px, Edge edge) {
  if (suits_integer_sums(context.type_of(node), Powers::samples, radius_px)) {
    return add_integer_sums(context, node, Powers::samples, radius_px, edge);
  }
  const int bands = context.node(node).bands;
  const auto call = [bands](bool) { return Call{"runs", "mean_of_run", {bands}, 2}; };
  for (const bool vertical : {false, true}) {
    node = add_runs(context, {node, vertical, radius_px, edge, bands, call});
  }
  return node;
}

NodeId add_box_moments(Context& context, NodeId node, bool may_be_missing, int radius_px,
                       Edge edge) {
  if (!may_be_missing &&
      suits_integer_sums(context.type_of(node), Powers::samples_and_squares, radius_px)) {
    return add_integer_sums(context, node, Powers::samples_and_squares, radius_px, edge);
  }
  const int bands = context.node(node).bands;
  const int groups = may_be_missing ? 4 : 3;
  for (const bool vertical : {false, true}) {
    const auto call = [&](bool is_first_level) {
      return Call{
          "runs",
          "moments_of_run",
          {bands, static_cast<int>(may_be_missing), static_cast<int>(!vertical && is_first_level),
           static_cast<int>(!vertical), LaunchInt{vertical ? 2 * radius_px + 1 : 1}},
          may_be_missing ? 5.0 : 3.0};
    };
    node = add_runs(context, {node, vertical, radius_px, edge, groups * bands, call});
  }
  return node;
}

std::vector<Argument> moments_arguments(const Image& image, int radius_px) {
  const std::int64_t side_px = 2 * radius_px + 1;
  return {image.info.bands, alpha_band_of(image.info), static_cast<int>(image.may_be_missing),
          LaunchInt{side_px * side_px}};
}

}  // namespace millrace::stages
