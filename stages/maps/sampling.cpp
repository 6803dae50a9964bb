#include "stages/maps/sampling.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <string_view>
#include <utility>

#include "core/error.hpp"
#include "graph/pixel_rules.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

struct WarpFilter {
  std::string_view name;
  double support = 0;
};

/// The first four are in the order of their numbers in kernels/maps/warp.cl.
constexpr auto warp_filters = std::to_array<WarpFilter>(
    {{"box", 0.5}, {"linear", 1}, {"cubic", 2}, {"lanczos3", 3}, {"nearest", 0}, {"mode", 0.5}});

const WarpFilter* find_warp_filter(std::string_view name) {
  return std::ranges::find(warp_filters, name, &WarpFilter::name);
}

/// A kernel's float32 positions are no finer than this.
constexpr double finest_position_px = 1e-4;

/// Adds the calls that sample a node at given positions.
class Sampler {
 public:
  Sampler(Context& context, std::shared_ptr<const SourcePositions> positions)
      : context_(context), positions_(std::move(positions)), summary_(positions_->summary()) {}

  NodeId add_nearest(NodeId node) const {
    Call nearest = call("warp_nearest", node, 30);
    nearest.only_moves = true;
    return add(node, BufferFormat::stored, std::move(nearest));
  }

  NodeId add_filtered(NodeId node, const WarpFilter* filter) const {
    const bool is_box = filter->name == "box";
    const double side = 2 * filter->support + (is_box ? 1 : 0);
    Call filtered = call("warp_filtered", node,
                         30 + 25 * side * side * std::max(summary_.mean_stretched_area, 1.0));
    filtered.arguments.emplace_back(static_cast<int>(filter - warp_filters.data()));
    filtered.arguments.emplace_back(int{is_box || summary_.largest_stretch != Point{1, 1}});
    return add(node, BufferFormat::stored, std::move(filtered));
  }

  NodeId add_mode(NodeId node) const {
    // The kernel keeps each sample's index in a float, which limits their count.
    constexpr double most_samples = 1 << 24;
    const auto [across, down] = summary_.largest_stretch;
    const double samples = std::ceil(across) * std::ceil(down);
    if (samples > most_samples) {
      fail(ErrorKind::job,
           "a pixel would be the mode of {} samples, and the limit is {}; shrink in two steps",
           samples, most_samples);
    }
    const std::uint64_t capacity = std::bit_ceil(static_cast<std::uint64_t>(samples));
    Call mode =
        call("warp_by_mode", node, 40.0 * static_cast<double>(capacity * std::bit_width(capacity)));
    mode.file = "warp_mode";
    mode.only_moves = true;
    mode.routine = Routine{.scratch_floats = static_cast<std::int64_t>(capacity)};
    return add(node, BufferFormat::reals, std::move(mode));
  }

 private:
  Call call(const char* function, NodeId node, double cost) const {
    const Node& source = context_.node(node);
    return {.file = "warp",
            .function = function,
            .arguments = {source.bands, int{!summary_.covers_all}, summary_.shares_rows ? 1 : 2,
                          LaunchInt{summary_.row_pitch_px}, LaunchInt{source.size.width},
                          LaunchInt{source.size.height}},
            .cost = cost,
            .marks_missing = !summary_.covers_all};
  }

  NodeId add(NodeId node, BufferFormat format, Call operation) const {
    const auto region = [positions = positions_](const Rect& result) {
      // A window must overlap its image, even if nothing is read through it.
      const Rect read = positions->region(result);
      return read.empty() ? Rect{0, 0, 1, 1} : read;
    };
    const auto table_region = [pitch_px = summary_.row_pitch_px,
                               shares_rows = summary_.shares_rows](const Rect& result) {
      const std::int64_t step = shares_rows ? 1 : 2;
      const std::int64_t first = result.y / pitch_px * step;
      const std::int64_t end = (result.bottom() - 1) / pitch_px * step + (pitch_px > 1 ? 2 : 1);
      constexpr std::int64_t numbers = SourcePositions::numbers_each;
      return Rect{result.x, numbers * first, result.width, numbers * (end - first)};
    };
    const NodeId table = context_.add_table(
        table_region(Rect::of(summary_.result)).size(),
        {.fill = [positions = positions_](
                     const Rect& part,
                     std::span<double> values) { positions->fill_table(part, values); },
         .held_bytes = summary_.held_bytes});
    return context_.add(
        summary_.result, context_.node(node).bands,
        {{.node = node, .window = region, .order = summary_.order, .format = format},
         {table, table_region}},
        std::move(operation));
  }

  Context& context_;
  std::shared_ptr<const SourcePositions> positions_;
  const SourcePositions::Summary& summary_;
};

}  // namespace

double SamplingFilter::support() const {
  return find_warp_filter(name)->support;
}

double SamplingFilter::stretch_for(double span_px) const {
  // Below this stretch a filter keeps its usual width, which is sharper and much quicker.
  constexpr double least_stretch = 1.05;
  return span_px >= (name == "box" ? finest_position_px : least_stretch) ? span_px : 1;
}

Parameter sampling_filter_parameter() {
  return {
      .name = "filter",
      .kind = Kind::choice,
      .help =
          "How samples are weighted; mode takes the commonest. For labels the default is nearest",
      .fallback = std::string("linear"),
      .choices = {"linear", "cubic", "lanczos3", "box", "nearest", "mode"}};
}

Parameter tolerance_parameter() {
  return {.name = "tolerance",
          .help = "The most by which a position may be off, in the source's pixels",
          .fallback = 0.125,
          .minimum = 0,
          .maximum = 1};
}

SamplingFilter sampling_filter(Context& context, ImageKind kind) {
  const Arguments& arguments = context.arguments();
  SamplingFilter filter{arguments.text("filter"),
                        std::max(arguments.number("tolerance"), finest_position_px)};
  if (kind == ImageKind::labels && arguments.is_default("filter")) {
    context.record_choice(filter.name = "nearest");
  }
  return filter;
}

void SourcePositions::put(const Rect& part, std::span<double> values, std::int64_t x,
                          std::int64_t row, Point position, Point stretch) {
  std::size_t at = numbers_each * row * part.width + (x - part.x);
  for (double Point::* axis : {&Point::x, &Point::y}) {
    const double whole = static_cast<float>(std::floor(position.*axis));
    for (const double number : {whole, position.*axis - whole, stretch.*axis}) {
      values[at] = number;
      at += part.width;
    }
  }
}

Image add_sampled(Context& context, const Image& image,
                  const std::shared_ptr<const SourcePositions>& positions,
                  const SamplingFilter& filter) {
  const Sampler sampler(context, positions);
  Image result = image;
  if (filter.name == "nearest") {
    result.node = sampler.add_nearest(image.node);
  } else if (filter.name == "mode") {
    result.node = sampler.add_mode(clear_to_nodata(context, image).node);
  } else {
    const Average average{
        .apply = [&](NodeId node,
                     Edge) { return sampler.add_filtered(node, find_warp_filter(filter.name)); },
        .centre = [&](NodeId node) { return sampler.add_nearest(node); }};
    result = image.filtered_by(add_average(context, image, {}, average));
  }
  if (!positions->summary().covers_all || (filter.name == "mode" && image.info.alpha)) {
    record_missing_pixels(context, result);
  }
  result.info = resized(result.info, positions->summary().result);
  Metadata& metadata = result.info.metadata;
  metadata.pixel_size.reset();
  metadata.resolution.reset();
  metadata.forget_statistics();
  return result;
}

NodeId add_sampled_weights(Context& context, NodeId node,
                           const std::shared_ptr<const SourcePositions>& positions) {
  return Sampler(context, positions).add_nearest(node);
}

}  // namespace millrace::stages
