#include "stages/maps/patches.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <unordered_map>
#include <utility>

#include "core/error.hpp"
#include "core/units.hpp"
#include "stages/maps/stencil.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// The part of one file that one cell reads.
struct CellPatch {
  Patch patch;
  CellCorners corners;  ///< In the file's image coordinates.
  Point stretch;
};

/// The places of a cell in a file. In degrees, the cell is made whole where the file's longitudes
/// wrap around, and also lies a `turn` of the globe to either side.
std::vector<Stencil> places_of_cell(const Stencil& stencil, std::optional<Point> turn) {
  if (!turn) {
    return {stencil};
  }
  std::vector<Stencil> places;
  const Point centre = stencil.points[4];
  for (const double extra : {-1, 0, 1}) {
    for (Point& point : places.emplace_back(stencil).points) {
      const double along = (point.x - centre.x) * turn->x + (point.y - centre.y) * turn->y;
      const double turns = extra - std::round(along / (turn->x * turn->x + turn->y * turn->y));
      point = {point.x + turns * turn->x, point.y + turns * turn->y};
    }
  }
  return places;
}

/// The patches of every cell of a grid.
class PatchPlan {
 public:
  PatchPlan(const Placement& placement, const geo::MapGrid& grid, const SamplingFilter& filter,
            std::int64_t pixel_bytes) {
    constexpr std::int64_t usual_side_px = 256;
    constexpr std::int64_t least_side_px = 8;
    constexpr std::int64_t most_block_bytes = 8 * mib;
    std::vector<Rect> footprints(placement.members().size());
    for (std::size_t member = 0; member < footprints.size(); ++member) {
      footprints[member] = placement.footprint(member, grid);
    }
    std::vector<Rect> inside = footprints;
    std::erase_if(inside, std::mem_fn(&Rect::empty));
    if (inside.empty()) {
      return;
    }
    auto side_px = std::clamp<std::int64_t>(typical_side_px(inside), 1, usual_side_px);
    for (;; side_px /= 2) {
      *this = PatchPlan(Grid{grid.size, {side_px, side_px}});
      std::size_t member = 0;
      while (member < footprints.size() &&
             add_file(placement, member, footprints[member], grid.transform, filter)) {
        ++member;
      }
      if (member < footprints.size() && side_px <= least_side_px) {
        fail(ErrorKind::job,
             "the map is cut or too distorted at {}; make a mosaic without crs, and then warp that",
             placement.members()[member].name);
      }
      if (member == footprints.size() &&
          (side_px == 1 || block_.area() * layers_ * pixel_bytes <= most_block_bytes)) {
        return;
      }
    }
  }

  const Grid& cells() const { return cells_; }
  Grid atlas() const {
    return {{cells_.columns() * block_.width, cells_.rows() * block_.height}, block_};
  }
  int layers() const { return layers_; }
  Point largest_stretch() const { return largest_stretch_; }
  std::int64_t held_bytes() const { return 2 * count_ * std::int64_t{sizeof(CellPatch)}; }

  std::span<const CellPatch> of_cell(std::int64_t index) const {
    const auto found = patches_.find(index);
    return found == patches_.end() ? std::span<const CellPatch>() : found->second;
  }

 private:
  explicit PatchPlan(const Grid& cells) : cells_(cells) {}

  /// Returns false if interpolation within a cell is not close enough.
  bool add_file(const Placement& placement, std::size_t member, const Rect& footprint,
                const Affine& to_map, const SamplingFilter& filter) {
    const auto to_file = [&](std::span<Point> points) {
      std::ranges::transform(points, points.begin(), to_map);
      placement.to_file(member, points);
    };
    // Cells are never split, so a finer tolerance would only make them too small to be of use.
    const double tolerance_px = std::max(filter.tolerance_px, 0.01);
    const std::optional<Point> turn = placement.turn_of(member);
    const Size size = placement.members()[member].size;
    const Rect span = footprint.empty() ? Rect{} : cells_.span(footprint);
    const std::int64_t side_px = cells_.block.width;
    for (std::int64_t row = span.y; row < span.bottom(); ++row) {
      std::int64_t index = row * cells_.columns() + span.x;
      for (const Stencil& stencil : stencils_of(
               to_file, {span.x * side_px, row * side_px, side_px, side_px}, span.width, 1)) {
        std::vector<Stencil> places = places_of_cell(stencil, turn);
        std::erase_if(places, [&](const Stencil& place) { return place.misses(size); });
        for (const Stencil& place : places) {
          if (!(place.error_px() <= tolerance_px)) {
            return false;
          }
          add_patch(index, member, place, filter.support(), place.stretch(side_px, size, filter));
        }
        ++index;
      }
    }
    return true;
  }

  void add_patch(std::int64_t index, std::size_t member, const Stencil& stencil, double support,
                 Point stretch) {
    constexpr std::int64_t most_patches = 1 << 22;
    if (++count_ > most_patches) {
      fail(ErrorKind::job,
           "the files would be read in more than {} patches; make the mosaic in parts, with bounds",
           most_patches);
    }
    const CellCorners corners = stencil.corners();
    const auto along = [&](double Point::* axis) {
      const auto [least, most] = std::ranges::minmax(corners, {}, axis);
      const double reach = support * (stretch.*axis) + 2;
      const std::int64_t first = std::llround(least.*axis - reach);
      return std::pair(first, std::int64_t{std::llround(most.*axis + reach)} - first);
    };
    const auto [x, width] = along(&Point::x);
    const auto [y, height] = along(&Point::y);
    std::vector<CellPatch>& patches = patches_[index];
    patches.push_back({{member, {x, y, width, height}}, corners, stretch});
    layers_ = std::max(layers_, static_cast<int>(patches.size()));
    block_ = {std::max(block_.width, width), std::max(block_.height, height)};
    largest_stretch_ = {std::max(largest_stretch_.x, stretch.x),
                        std::max(largest_stretch_.y, stretch.y)};
  }

  Grid cells_;
  Size block_;
  int layers_ = 0;
  std::int64_t count_ = 0;
  Point largest_stretch_;
  std::unordered_map<std::int64_t, std::vector<CellPatch>> patches_;
};

/// The positions in one layer of the atlas.
class PatchPositions final : public SourcePositions {
 public:
  PatchPositions(std::shared_ptr<const PatchPlan> plan, std::size_t layer)
      : plan_(std::move(plan)), layer_(layer) {
    const Point stretch = plan_->largest_stretch();
    summary_ = {.result = plan_->cells().image,
                .row_pitch_px = plan_->cells().block.height,
                .shares_rows = false,
                .largest_stretch = stretch,
                .mean_stretched_area = stretch.x * stretch.y,
                .order = Order::kept,
                .held_bytes = layer == 0 ? plan_->held_bytes() : 0};
  }

  const Summary& summary() const override { return summary_; }

  Rect region(const Rect& result) const override {
    const Rect span = plan_->cells().span(result);
    const Size block = plan_->atlas().block;
    return {span.x * block.width, span.y * block.height, span.width * block.width,
            span.height * block.height};
  }

  void fill_table(const Rect& part, std::span<double> values) const override {
    const Grid& cells = plan_->cells();
    const std::int64_t side_px = cells.block.width;
    const std::int64_t first_row = part.y / numbers_each;
    for (std::int64_t row = first_row; row < part.bottom() / numbers_each; ++row) {
      for (std::int64_t column = part.x / side_px; column * side_px < part.right(); ++column) {
        const CellPatch cell = in_atlas(row / 2 * cells.columns() + column);
        const std::int64_t left = column * side_px;
        for (std::int64_t x = std::max(left, part.x); x < std::min(left + side_px, part.right());
             ++x) {
          const Point share{static_cast<double>(x - left) / static_cast<double>(side_px),
                            static_cast<double>(row % 2)};
          put(part, values, x, row - first_row, interpolated(cell.corners, share), cell.stretch);
        }
      }
    }
  }

 private:
  /// A cell with no file in this layer gets the middle of its block, which is missing.
  CellPatch in_atlas(std::int64_t index) const {
    const std::span<const CellPatch> patches = plan_->of_cell(index);
    const Rect block = plan_->atlas().rect(index);
    CellPatch cell{.patch = {.source = {-block.width / 2, -block.height / 2}}, .stretch = {1, 1}};
    cell = layer_ < patches.size() ? patches[layer_] : cell;
    for (Point& corner : cell.corners) {
      corner.x += static_cast<double>(block.x - cell.patch.source.x);
      corner.y += static_cast<double>(block.y - cell.patch.source.y);
    }
    return cell;
  }

  std::shared_ptr<const PatchPlan> plan_;
  std::size_t layer_;
  Summary summary_;
};

}  // namespace

std::vector<ImageLayer> add_resampled_layers(Context& context, const Image& files,
                                             const Placement& placement, const geo::MapGrid& grid,
                                             const SamplingFilter& filter, bool with_weights) {
  const auto plan =
      std::make_shared<const PatchPlan>(placement, grid, filter, files.info.pixel_bytes());
  if (plan->layers() == 0) {
    return {};
  }
  const Size atlas = plan->atlas().image;
  if (std::max(atlas.width, atlas.height) > max_side_px || atlas.area() > max_area_px) {
    fail(ErrorKind::job,
         "the files would span {}x{} of their finest pixels, which is past the limit; make the "
         "mosaic in parts, with bounds",
         atlas.width, atlas.height);
  }
  const auto patches = [plan](std::int64_t index) {
    std::vector<Patch> found;
    std::ranges::transform(plan->of_cell(index), std::back_inserter(found), &CellPatch::patch);
    return found;
  };
  std::vector<ImageLayer> layers = add_atlas_layers(
      context, files, {.grid = plan->atlas(), .layers = plan->layers(), .patches = patches}, true,
      with_weights);
  for (std::size_t index = 0; index < layers.size(); ++index) {
    layers[index] = add_sampled_layer(context, layers[index],
                                      std::make_shared<PatchPositions>(plan, index), filter);
  }
  return layers;
}

}  // namespace millrace::stages
