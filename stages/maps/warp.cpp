#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <memory>
#include <string_view>

#include "core/error.hpp"
#include "graph/pixel_rules.hpp"
#include "stages/builtin.hpp"
#include "stages/maps/lattice.hpp"
#include "stages/maps/target_grid.hpp"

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

/// Adds the calls that sample a node at the positions of a lattice.
class WarpBuilder {
 public:
  WarpBuilder(Context& context, const TargetGrid& target, const std::string& filter)
      : context_(context),
        size_(target.grid.size),
        filter_(std::ranges::find(warp_filters, filter, &WarpFilter::name)),
        lattice_(std::make_shared<Lattice>(
            [target](std::span<Point> points) {
              std::ranges::transform(points, points.begin(), target.grid.transform);
              target.reprojection->to_image(points);
            },
            Lattice::Settings{.result = size_,
                              .source = context.input().info.size,
                              .tolerance_px = context.arguments().number("tolerance"),
                              .support = filter_->support,
                              .can_narrow = filter == "box"})) {}

  const Lattice& lattice() const { return *lattice_; }

  NodeId add_nearest(NodeId node) const {
    Call nearest = call("warp_nearest", node, 30);
    nearest.only_moves = true;
    return add(node, BufferFormat::stored, std::move(nearest));
  }

  NodeId add_filtered(NodeId node) const {
    const bool is_box = filter_->name == "box";
    const double side = 2 * filter_->support + (is_box ? 1 : 0);
    Call filtered = call("warp_filtered", node,
                         30 + 25 * side * side * std::max(lattice_->mean_stretched_area(), 1.0));
    filtered.arguments.emplace_back(static_cast<int>(filter_ - warp_filters.data()));
    filtered.arguments.emplace_back(int{is_box || lattice_->largest_stretch() != Point{1, 1}});
    return add(node, BufferFormat::stored, std::move(filtered));
  }

  NodeId add_mode(NodeId node) const {
    // The kernel keeps each sample's index in a float, which limits their count.
    constexpr double most_samples = 1 << 24;
    const auto [across, down] = lattice_->largest_stretch();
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
            .arguments = {source.bands, int{!lattice_->covers_all()},
                          LaunchInt{lattice_->row_pitch_px()}, LaunchInt{source.size.width},
                          LaunchInt{source.size.height}},
            .cost = cost,
            .marks_missing = !lattice_->covers_all()};
  }

  NodeId add(NodeId node, BufferFormat format, Call operation) const {
    const std::shared_ptr<const Lattice>& lattice = lattice_;
    const auto region = [lattice](const Rect& result) {
      // A window must overlap its image, even if nothing is read through it.
      const Rect read = lattice->region(result);
      return read.empty() ? Rect{0, 0, 1, 1} : read;
    };
    const NodeId table = context_.add_table(
        lattice->table_region(Rect::of(size_)).size(),
        {.fill = [lattice](const Rect& part,
                           std::span<double> values) { lattice->fill_table(part, values); },
         .held_bytes = lattice->held_bytes()});
    return context_.add(
        size_, context_.node(node).bands,
        {{.node = node, .window = region, .order = Order::none, .format = format},
         {table, [lattice](const Rect& result) { return lattice->table_region(result); }}},
        std::move(operation));
  }

  Context& context_;
  Size size_;
  const WarpFilter* filter_;
  std::shared_ptr<const Lattice> lattice_;
};

std::string warp_filter(Context& context) {
  if (context.input().info.kind != ImageKind::labels || !context.arguments().is_default("filter")) {
    return context.arguments().text("filter");
  }
  context.record_choice("nearest");
  return "nearest";
}

/// Heights are not shifted, so the result keeps the input's vertical CRS.
Georeferencing warped_georeferencing(const Context& context, const TargetGrid& target) {
  const Georeferencing& input = context.input().info.metadata.georeferencing;
  Georeferencing ground = target.reprojection->map();
  const std::optional<std::uint16_t> asked = ground.code(geo_key::first_vertical);
  if (context.arguments().has("crs") && asked && asked != input.code(geo_key::first_vertical)) {
    fail(ErrorKind::job, "heights are not converted, so leave the vertical CRS out of crs");
  }
  ground.keys.erase(ground.keys.lower_bound(geo_key::first_vertical), ground.keys.end());
  ground.keys.insert(input.keys.lower_bound(geo_key::first_vertical), input.keys.end());
  if (input.keys.contains(geo_key::first_vertical)) {
    ground.keys_minor_revision = input.keys_minor_revision;
  }
  ground.transform = target.grid.transform;
  ground.z_origin = input.z_origin;
  ground.z_scale = input.z_scale;
  return ground;
}

Image build_warp(Context& context) {
  const Image& input = context.input();
  const TargetGrid target = target_grid(context);
  const std::string filter = warp_filter(context);
  const WarpBuilder warp(context, target, filter);
  if (!warp.lattice().covers_any()) {
    refuse_missed_image(target.grid.extent(), *target.reprojection);
  }
  Image result = input;
  if (filter == "nearest") {
    result.node = warp.add_nearest(input.node);
  } else if (filter == "mode") {
    result.node = warp.add_mode(clear_to_nodata(context, input).node);
  } else {
    const Average average{.apply = [&](NodeId node, Edge) { return warp.add_filtered(node); },
                          .centre = [&](NodeId node) { return warp.add_nearest(node); }};
    result = input.filtered_by(add_average(context, input, {}, average));
  }
  if (!warp.lattice().covers_all() || (filter == "mode" && input.info.alpha)) {
    record_missing_pixels(context, result);
  }
  result.info = resized(result.info, target.grid.size);
  Metadata& metadata = result.info.metadata;
  metadata.georeferencing = warped_georeferencing(context, target);
  metadata.pixel_size.reset();
  metadata.resolution.reset();
  metadata.forget_statistics();
  return result;
}

}  // namespace

Definition warp_stage() {
  return {
      .name = "warp",
      .summary = "Reprojects the image onto another grid, with antialiasing where it shrinks",
      .parameters = {crs_parameter("A code such as EPSG:3857, WKT or a PROJ string; the image's "
                                   "own if not given"),
                     resolution_parameter("A pixel's side, or its width and height, in the units "
                                          "of the CRS; about the image's own if not given"),
                     bounds_parameter("West, south, east and north in the CRS; all of the image "
                                      "if not given"),
                     {.name = "like",
                      .kind = Kind::image,
                      .help = "Takes this image's CRS, grid and size"},
                     {.name = "filter",
                      .kind = Kind::choice,
                      .help = "How samples are weighted; mode takes the commonest. For labels "
                              "the default is nearest",
                      .fallback = std::string("linear"),
                      .choices = {"linear", "cubic", "lanczos3", "box", "nearest", "mode"}},
                     {.name = "tolerance",
                      .help = "The most by which a position may be off, in the image's pixels",
                      .fallback = 0.125,
                      .minimum = 0,
                      .maximum = 1}},
      .same_as = "`gdalwarp`, where the scale is kept",
      .examples = {"EPSG:3857", "{resolution: 17, filter: cubic}",
                   "{resolution: 7, filter: nearest}", "{resolution: 25, filter: mode}"},
      .build = build_warp};
}

}  // namespace millrace::stages
