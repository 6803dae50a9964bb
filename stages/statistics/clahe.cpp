#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "core/error.hpp"
#include "graph/pixel_rules.hpp"
#include "stages/builtin.hpp"
#include "stages/statistics/reductions.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// Fills `curve` with the level that each level of one cell's histogram maps to, or with NaN if the
/// histogram is empty. Unless `clip` is 0, each bin is limited to `clip` times the mean.
void equalising_curve(statistics::Counts histogram, double clip, std::span<float> curve) {
  const std::uint64_t levels = histogram.size();
  const std::uint64_t total = std::reduce(histogram.begin(), histogram.end());
  if (total == 0) {
    std::ranges::fill(curve, NAN);
    return;
  }
  const auto allowed =
      static_cast<std::uint64_t>(clip * static_cast<double>(total) / static_cast<double>(levels));
  const std::uint64_t limit = clip == 0 ? total : std::max<std::uint64_t>(allowed, 1);
  std::uint64_t excess = 0;
  for (const std::uint64_t count : histogram) {
    excess += count - std::min(count, limit);
  }

  // The clipped counts are spread evenly over all levels, and the remainder over evenly spaced
  // ones.
  const std::uint64_t remainder = excess % levels;
  const std::uint64_t spacing = levels / std::max<std::uint64_t>(remainder, 1);
  // The scale is a float32, so that a sum near a half rounds as it does in OpenCV.
  const float scale = static_cast<float>(levels - 1) / static_cast<float>(total);
  std::uint64_t sum = 0;
  for (std::uint64_t level = 0; level < levels; ++level) {
    sum += std::min(histogram[level], limit) + excess / levels;
    const std::uint64_t of_remainder = std::min(level / spacing + 1, remainder);
    curve[level] = std::nearbyint(static_cast<float>(sum + of_remainder) * scale);
  }
}

/// The grid of cells and the histogram levels: see kernels/statistics/clahe_levels.cl.
struct CellGrid {
  Size image;
  Size cells;
  Size cell;  ///< In pixels.
  int bands = 1;
  int levels = 0;
  double lowest = 0;
  double levels_per_unit = 1;

  std::int64_t cell_entries() const { return std::int64_t{bands} * levels; }
  Size covered() const { return {cells.width * cell.width, cells.height * cell.height}; }
};

CellGrid cell_grid(const ImageInfo& info, const std::vector<double>& counts) {
  if (counts.size() > 2) {
    fail(ErrorKind::job, "grid has {} numbers; give one, or the columns and the rows",
         counts.size());
  }
  CellGrid grid{.image = info.size,
                .cells = {static_cast<std::int64_t>(counts.front()),
                          static_cast<std::int64_t>(counts.back())},
                .bands = info.bands};
  // Unless both sides divide, OpenCV enlarges the cells along both.
  const int spare_px =
      info.size.width % grid.cells.width == 0 && info.size.height % grid.cells.height == 0 ? 0 : 1;
  grid.cell = {info.size.width / grid.cells.width + spare_px,
               info.size.height / grid.cells.height + spare_px};

  constexpr double most_steps = 65535;
  const SampleTraits& sample = traits(info.type);
  grid.lowest = sample.is_float ? 0 : sample.lowest;
  const double range = info.white - grid.lowest;
  const double steps = sample.is_float ? most_steps : std::clamp(std::ceil(range), 1.0, most_steps);
  grid.levels = static_cast<int>(steps) + 1;
  grid.levels_per_unit = steps / range;

  constexpr std::int64_t most_entries = std::int64_t{1} << 27;
  if (grid.cells.area() * grid.cell_entries() > most_entries) {
    fail(ErrorKind::job,
         "{}x{} cells of {} bands and {} levels have more than the limit of {} bins; use a smaller "
         "grid",
         grid.cells.width, grid.cells.height, grid.bands, grid.levels, most_entries);
  }
  return grid;
}

statistics::Reduction<std::vector<float>> measure_curves(Context& context, const CellGrid& grid) {
  const Size image = grid.image;
  const std::int64_t first_reflected_column =
      std::max<std::int64_t>(2 * image.width - 1 - grid.covered().width, 0);
  const std::int64_t first_reflected_row =
      std::max<std::int64_t>(2 * image.height - 1 - grid.covered().height, 0);
  const auto with_reflection = [=](const Rect& rect) {
    const std::int64_t left = std::min(rect.x, first_reflected_column);
    const std::int64_t top = std::min(rect.y, first_reflected_row);
    return intersection({left, top, rect.right() - left, rect.bottom() - top}, Rect::of(image));
  };
  const Call call{"clahe_counts",
                  "count_cells",
                  {grid.bands, grid.levels, grid.lowest, grid.levels_per_unit,
                   LaunchInt{grid.cells.width}, LaunchInt{grid.cell.width},
                   LaunchInt{grid.cell.height}, LaunchInt{image.width}, LaunchInt{image.height}},
                  50.0 * (grid.bands + 1)};
  const NodeId colour =
      clear_to_nodata(context, with_straight_colour(context, context.input())).node;
  return statistics::measure(
      context, grid.covered(),
      {{.node = colour, .window = with_reflection, .format = BufferFormat::stored}}, call,
      {.sums = grid.cells.area() * grid.cell_entries()},
      [levels = grid.levels, clip = context.arguments().number("clip")](statistics::Counts counts) {
        std::vector<float> curves(counts.size());
        for (std::size_t first = 0; first < counts.size(); first += levels) {
          equalising_curve(counts.subspan(first, levels), clip,
                           std::span(curves).subspan(first, levels));
        }
        return curves;
      });
}

/// Adds the table of curves, and returns a window on only those cells that a chunk interpolates
/// between.
Operand add_curves(Context& context, const CellGrid& grid) {
  const statistics::Reduction<std::vector<float>> curves = measure_curves(context, grid);
  const Size size{grid.cells.width * grid.cell_entries(), grid.cells.height};
  const auto fill = [all = curves.result, size](const Rect& rect, std::span<double> values) {
    for (std::int64_t row = 0; row < rect.height; ++row) {
      std::copy_n(all->begin() + (rect.y + row) * size.width + rect.x, rect.width,
                  values.begin() + row * rect.width);
    }
  };
  const auto window = [grid, size](const Rect& rect) {
    constexpr std::int64_t most_idle_lanes = 15;
    const auto after = [](std::int64_t index, std::int64_t cell_px) {
      return (2 * index + cell_px) / (2 * cell_px);
    };
    const std::int64_t left = after(rect.x, grid.cell.width) - 1;
    const std::int64_t top = after(rect.y, grid.cell.height) - 1;
    const std::int64_t right = after(rect.right() - 1 + most_idle_lanes, grid.cell.width) + 1;
    const std::int64_t bottom = after(rect.bottom() - 1, grid.cell.height) + 1;
    return intersection(
        {left * grid.cell_entries(), top, (right - left) * grid.cell_entries(), bottom - top},
        Rect::of(size));
  };
  const Table table{.fill = fill,
                    .after = curves.measured_by,
                    .held_bytes = size.area() * std::int64_t{sizeof(float)}};
  return {context.add_table(size, table), window};
}

Image build_clahe(Context& context) {
  const Image& input = context.input();
  const CellGrid grid = cell_grid(input.info, context.arguments().numbers("grid"));
  Call call{"clahe", "clahe", tone_arguments(input.info), 120};
  call.shares_columns = true;
  call.arguments.insert(
      call.arguments.end(),
      {grid.levels, grid.lowest, grid.levels_per_unit, LaunchInt{grid.cells.width},
       LaunchInt{grid.cells.height}, LaunchInt{grid.cell.width}, LaunchInt{grid.cell.height}});
  Image result = input.computed_by(context.add({{input.node}, add_curves(context, grid)}, call));
  result.info.metadata.forget_quantities();
  return result;
}

}  // namespace

Definition clahe_stage() {
  return {.name = "clahe",
          .summary = "Raises local contrast, by equalising the histograms of a grid of cells",
          .parameters =
              {{.name = "clip",
                .help = "The most that a bin counts for, in multiples of the mean; 0 sets no limit",
                .fallback = 40.0,
                .minimum = 0,
                .maximum = 65536},
               {.name = "grid",
                .kind = Kind::integers,
                .help = "The cells along each side, or [columns, rows]",
                .fallback = std::vector<double>{8},
                .minimum = 1,
                .maximum = 1024}},
          .same_as = "OpenCV's `createCLAHE`, band by band",
          .examples = {"{clip: 2, grid: [4, 3]}"},
          .build = build_clahe};
}

}  // namespace millrace::stages
