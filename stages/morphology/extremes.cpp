#include "stages/morphology/extremes.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "graph/pixel_rules.hpp"
#include "stages/filters/common.hpp"
#include "stages/stacks/plane_windows.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// The disk x^2 + y^2 <= radius^2, less its four tips on the axes, as a union of equal squares.
struct DiskCover {
  int square_radius_px = 0;
  /// The x and y of each centre in one quadrant. Their mirror images complete the disk.
  std::vector<double> centres;
};

/// One quadrant of a disk (0 <= x, y < radius), and the record of which of its pixels the squares
/// cover so far.
class DiskQuadrant {
 public:
  /// The squares are as wide as the disk's shortest row, the one next to a tip.
  explicit DiskQuadrant(int radius_px)
      : radius_px_(radius_px),
        covered_(radius_px, std::vector<bool>(radius_px)),
        cover_{.square_radius_px = last_column(radius_px - 1)} {}

  DiskCover cover() && {
    cover_outline();
    cover_grid();
    cover_gaps();
    return std::move(cover_);
  }

 private:
  int last_column(int y) const {
    return std::min(static_cast<int>(std::sqrt(radius_px_ * radius_px_ - y * y)), radius_px_ - 1);
  }

  /// Each step of the outline needs a square of its own.
  void cover_outline() {
    for (int y = radius_px_ - 1; y >= 0; --y) {
      if (y == radius_px_ - 1 || last_column(y) > last_column(y + 1)) {
        add_square_ending_at(last_column(y), y);
      }
    }
  }

  void cover_grid() {
    const int half_px = cover_.square_radius_px;
    for (int y = half_px; y < radius_px_; y += 2 * half_px + 1) {
      for (int x = half_px; x <= last_column(y); x += 2 * half_px + 1) {
        add_square_ending_at(x, y);
      }
    }
  }

  void cover_gaps() {
    for (int y = radius_px_ - 1; y >= 0; --y) {
      for (int x = last_column(y); x >= 0; --x) {
        if (!covered_[y][x]) {
          add_square_ending_at(x, y);
        }
      }
    }
  }

  /// Adds nothing if the square would cover nothing new.
  void add_square_ending_at(int x, int y) {
    const int half_px = cover_.square_radius_px;
    const int centre_x = std::max(x - half_px, 0);
    const int centre_y = std::max(y - half_px, 0);
    bool is_needed = false;
    for (int row = std::max(centre_y - half_px, 0); row <= centre_y + half_px; ++row) {
      for (int column = std::max(centre_x - half_px, 0); column <= centre_x + half_px; ++column) {
        is_needed = is_needed || !covered_[row][column];
        covered_[row][column] = true;
      }
    }
    if (is_needed) {
      cover_.centres.push_back(centre_x);
      cover_.centres.push_back(centre_y);
    }
  }

  int radius_px_;
  std::vector<std::vector<bool>> covered_;
  DiskCover cover_;
};

/// `radius_px` must be at least 1.
DiskCover cover_disk(int radius_px) {
  return DiskQuadrant(radius_px).cover();
}

/// Returns how many runs each pass combines into one longer run. The number is the same in every
/// pass, and small enough to keep a pass quick.
int extreme_runs_in_a_pass(int side_px) {
  constexpr int most_runs = 15;
  int passes = 1;
  for (int reached_px = most_runs; reached_px < side_px; reached_px *= most_runs) {
    ++passes;
  }
  int runs = 3;
  while (std::pow(runs, passes) < side_px) {
    runs += 2;
  }
  return runs;
}

/// An extreme is one of the samples, so the kernels compare them in their own type.
Operand typed_neighbourhood(NodeId node, std::int64_t halo_x_px, std::int64_t halo_y_px,
                            Edge edge) {
  Operand window = neighbourhood(node, halo_x_px, halo_y_px, edge);
  window.format = BufferFormat::typed;
  return window;
}

/// Adds the passes of one erosion or dilation.
///
/// Every pass clamps at the edges, which is right for every edge mode. Clamping moves a run or a
/// square that lies beyond the image towards the shape's centre, so it stays inside the shape and
/// misses no sample. A mirrored edge would bring no other samples into the shape, and a zero edge
/// is inside the shape exactly where one of the shape's four tips is beyond the image.
class ExtremeBuilder {
 public:
  ExtremeBuilder(Context& context, Extreme extreme)
      : context_(context),
        bands_(context.input().info.bands),
        largest_(static_cast<int>(extreme == Extreme::largest)),
        radius_px_(radius_argument(context)),
        radius_z_(radius_z_argument(context).value_or(0)),
        is_disk_(context.arguments().text("shape") == "disk"),
        edge_(edge_argument(context)) {}

  NodeId add(NodeId source) const {
    NodeId node = source;
    if (radius_z_ > 0) {
      // An ellipsoid is taken whole, and a box one axis after another.
      const PlaneOperands planes = add_planes(source);
      const double side_px = 2 * static_cast<double>(planes.margin_px) + 1;
      Call extreme = call("extreme_of_planes", {static_cast<int>(planes.margin_px)},
                          (2 * radius_z_ + 1) * side_px * side_px);
      extreme.file = "depth_filters";
      node = add_plane_call(context_, planes, bands_, std::move(extreme));
      source = add_centre_plane(context_, planes, context_.type_of(source));
    }
    if (radius_px_ > 0 && (radius_z_ == 0 || !is_disk_)) {
      node = add_in_plane(node);
    }
    if (context_.input().may_be_missing) {
      node = context_.add({{node}, {source}}, {.file = "morphology",
                                               .function = "extreme_keeping_holes",
                                               .arguments = {bands_},
                                               .cost = 2,
                                               .type = context_.type_of(source)});
    }
    return node;
  }

 private:
  NodeId add_in_plane(NodeId source) const {
    const NodeId node = is_disk_ ? add_disk(source) : add_square(source, radius_px_);
    if (!is_disk_ && edge_.mode != Edge::Mode::zero) {
      return node;
    }
    return context_.add({{node}, typed_neighbourhood(source, radius_px_, radius_px_, edge_)},
                        call("extreme_with_tips", {LaunchInt{radius_px_}}, 4));
  }

  /// Each tap's weight is the squared radius of the shape in its plane.
  PlaneOperands add_planes(NodeId source) const {
    constexpr int largest_ellipsoid_px = 50;
    const int margin_px = is_disk_ ? radius_px_ : 0;
    if (margin_px > largest_ellipsoid_px) {
      fail(ErrorKind::job, "with radius_z, a disk's radius is at most {}; use shape: square",
           largest_ellipsoid_px);
    }
    PlaneReading reading = neighbouring_planes(context_, source, radius_z_, edge_);
    reading.taps = [all = std::move(reading.taps), across = std::int64_t{margin_px},
                    deep = std::int64_t{radius_z_}](std::int64_t position) {
      Taps taps = all(position);
      for (std::int64_t offset = -deep; offset <= deep; ++offset) {
        const std::int64_t squared =
            across * across * (deep * deep - offset * offset) / (deep * deep);
        taps.list[offset + deep].weight = static_cast<double>(squared);
      }
      return taps;
    };
    return add_box_window(context_, source, margin_px, reading, edge_);
  }

  Call call(const char* function, std::vector<Argument> arguments, double samples) const {
    arguments.insert(arguments.begin(), {bands_, largest_});
    Call extreme{"morphology", function, std::move(arguments), 2 * samples};
    // The extreme of a window with no valid sample is infinite until nodata is restored.
    if (!context_.input().may_be_missing) {
      extreme.type = context_.type_of(context_.input().node);
    }
    return extreme;
  }

  NodeId add_axis(NodeId node, int radius_px, bool vertical) const {
    const int pairs = extreme_runs_in_a_pass(2 * radius_px + 1) / 2;
    for (int reached_px = 0; reached_px < radius_px;) {
      const int run_px = 2 * reached_px + 1;
      const int reach_px = std::min(pairs * run_px, radius_px - reached_px);
      node = context_.add(
          {typed_neighbourhood(node, vertical ? 0 : reach_px, vertical ? reach_px : 0, {})},
          call("extreme_of_runs",
               {LaunchInt{vertical ? 1 : 0}, LaunchInt{run_px}, LaunchInt{reach_px}},
               2 * pairs + 1));
      reached_px += reach_px;
    }
    return node;
  }

  NodeId add_square(NodeId node, int radius_px) const {
    return add_axis(add_axis(node, radius_px, false), radius_px, true);
  }

  NodeId add_disk(NodeId node) const {
    const DiskCover cover = cover_disk(radius_px_);
    const int count = static_cast<int>(cover.centres.size() / 2);
    const auto reach_px = static_cast<std::int64_t>(std::ranges::max(cover.centres));
    return context_.add(
        {typed_neighbourhood(add_square(node, cover.square_radius_px), reach_px, reach_px, {})},
        call("extreme_of_squares", {count, cover.centres}, 4 * count));
  }

  Context& context_;
  int bands_;
  int largest_;
  int radius_px_;
  int radius_z_;
  bool is_disk_;
  Edge edge_;
};

}  // namespace

std::vector<Parameter> morphology_parameters() {
  return {
      radius_parameter(1000, "How far the shape reaches from its centre, in pixels"),
      {.name = "shape",
       .kind = Kind::choice,
       .help = "A square of side 2 * radius + 1, or the disk x^2 + y^2 <= radius^2",
       .fallback = std::string("square"),
       .choices = {"square", "disk"}},
      edge_parameter(),
      radius_z_parameter(1000, "The same along z, in slices, which makes a box or an ellipsoid")};
}

Image add_extremes(Context& context, const std::vector<Extreme>& extremes) {
  const Image& input = context.input();
  if (radius_argument(context) == 0 && radius_z_argument(context).value_or(0) == 0) {
    return input;
  }
  NodeId node = input.node;
  for (const Extreme extreme : extremes) {
    node = ExtremeBuilder(context, extreme).add(node);
  }
  if (input.info.kind == ImageKind::labels) {
    context.mark_revised();
  }
  return input.selected_by(node);
}

Build extremes_builder(std::vector<Extreme> extremes) {
  return skipping_masked_pixels([extremes = std::move(extremes)](
                                    Context& context) { return add_extremes(context, extremes); },
                                MaskBand::filtered);
}

}  // namespace millrace::stages
