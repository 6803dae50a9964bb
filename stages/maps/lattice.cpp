#include "stages/maps/lattice.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace millrace::stages {
namespace {

/// Even an easy mapping gets this many cells, so that no feature of it falls between their corners.
constexpr double least_lattice_cells = 4096;
constexpr std::int64_t most_lattice_cells = 1 << 16;
/// A kernel's float32 positions are no finer than this.
constexpr double finest_tolerance_px = 1e-4;
/// Below this stretch a filter keeps its usual width, which is sharper and much quicker.
constexpr double least_stretch = 1.05;

Point between(Point from, Point to, double share) {
  return {from.x + share * (to.x - from.x), from.y + share * (to.y - from.y)};
}

}  // namespace

Point Lattice::Cell::at(std::int64_t x, std::int64_t y) const {
  // The other corners of a single pixel may have no position.
  if (x == pixels.x && y == pixels.y) {
    return corners[0];
  }
  const auto side = static_cast<double>(pixels.width);
  const double across = static_cast<double>(x - pixels.x) / side;
  return between(between(corners[0], corners[1], across), between(corners[2], corners[3], across),
                 static_cast<double>(y - pixels.y) / side);
}

Lattice::Lattice(Mapping mapping, const Settings& settings)
    : mapping_(std::move(mapping)), settings_(settings) {
  settings_.tolerance_px = std::max(settings_.tolerance_px, finest_tolerance_px);
  choose_pitch();
}

void Lattice::choose_pitch() {
  const Size result = settings_.result;
  const auto fits = [&](std::int64_t pitch_px) {
    return pitch_px > 0 && divide_up(result.width, pitch_px) * divide_up(result.height, pitch_px) <=
                               most_lattice_cells;
  };
  const double usual_px = std::sqrt(static_cast<double>(result.area()) / least_lattice_cells);
  auto pitch_px = static_cast<std::int64_t>(std::bit_floor(static_cast<unsigned>(usual_px) | 1U));
  while (!fits(pitch_px)) {
    pitch_px *= 2;
  }
  // A discontinuity fails in a few cells at any pitch, whereas mere curvature fails in many.
  while (10 * make_cells(pitch_px) > std::ssize(cells_) && fits(pitch_px / 2)) {
    pitch_px /= 2;
  }
  // Split cells make the table as large as the result, so a finer lattice without them is quicker.
  if (const std::int64_t finest_px = survey(); finest_px < pitch_px && fits(finest_px)) {
    make_cells(finest_px);
    survey();
  }
}

std::int64_t Lattice::make_cells(std::int64_t pitch_px) {
  pitch_px_ = pitch_px;
  columns_ = divide_up(settings_.result.width, pitch_px);
  const std::int64_t rows = divide_up(settings_.result.height, pitch_px);
  cells_.clear();
  cells_.reserve(columns_ * rows);
  for (const Stencil& stencil : stencils({0, 0, pitch_px, pitch_px}, columns_, rows)) {
    const std::int64_t index = std::ssize(cells_);
    const Rect pixels{index % columns_ * pitch_px, index / columns_ * pitch_px, pitch_px, pitch_px};
    cells_.push_back({cell_of(pixels, stencil), pitch_px > 1 && !is_smooth(stencil)});
  }
  const std::int64_t split = std::ranges::count(cells_, true, &RootCell::is_split);
  has_split_cells_ = split > 0;
  return split;
}

std::int64_t Lattice::survey() {
  const Rect whole = Rect::of(settings_.result);
  std::int64_t finest_px = pitch_px_;
  covers_all_ = true;
  region_of_all_ = {};
  largest_stretch_ = {};
  mean_stretched_area_ = 0;
  for (RootCell& root : cells_) {
    const auto add = [&](const Cell& cell) {
      const auto [least, most] = span_of(cell, whole);
      covers_all_ = covers_all_ && least.x >= 0 && least.y >= 0 &&
                    most.x < static_cast<double>(settings_.source.width) &&
                    most.y < static_cast<double>(settings_.source.height);
      finest_px = std::min(finest_px, cell.pixels.width);
      if (const Rect read = region_of(cell, whole); !read.empty()) {
        root.region_read = bounding(root.region_read, read);
        largest_stretch_ = {std::max(largest_stretch_.x, cell.stretch.x),
                            std::max(largest_stretch_.y, cell.stretch.y)};
        mean_stretched_area_ += cell.stretch.x * cell.stretch.y *
                                static_cast<double>(intersection(cell.pixels, whole).area()) /
                                static_cast<double>(whole.area());
      }
    };
    if (root.is_split) {
      visit_parts(root.cell.pixels, whole, add);
    } else {
      add(root.cell);
    }
    region_of_all_ = bounding(region_of_all_, root.region_read);
  }
  return finest_px;
}

std::vector<Lattice::Stencil> Lattice::stencils(const Rect& first, std::int64_t columns,
                                                std::int64_t rows) const {
  const double step = static_cast<double>(first.width) / 2;
  const std::int64_t across = 2 * columns + 1;
  std::vector<Point> points;
  points.reserve(across * (2 * rows + 1));
  for (std::int64_t row = 0; row <= 2 * rows; ++row) {
    for (std::int64_t column = 0; column < across; ++column) {
      points.push_back({static_cast<double>(first.x) + 0.5 + step * static_cast<double>(column),
                        static_cast<double>(first.y) + 0.5 + step * static_cast<double>(row)});
    }
  }
  mapping_(points);
  std::vector<Stencil> all(columns * rows);
  for (std::int64_t index = 0; index < std::ssize(all); ++index) {
    const std::int64_t corner = 2 * (index / columns * across + index % columns);
    for (std::int64_t point = 0; point < 9; ++point) {
      all[index][point] = points[corner + point / 3 * across + point % 3];
    }
  }
  return all;
}

bool Lattice::is_smooth(const Stencil& stencil) const {
  const auto lacks_position = [](const Point& point) { return std::isnan(point.x); };
  if (std::ranges::any_of(stencil, lacks_position)) {
    return std::ranges::all_of(stencil, lacks_position);
  }
  const Cell halves{{0, 0, 2, 2}, {stencil[0], stencil[2], stencil[6], stencil[8]}};
  double error_px = 0;
  for (std::int64_t point = 0; point < 9; ++point) {
    const Point guess = halves.at(point % 3, point / 3);
    error_px =
        std::max(error_px, std::hypot(guess.x - stencil[point].x, guess.y - stencil[point].y));
  }
  // No error matters in a cell that lies well outside the source.
  const auto is_beyond = [&](double Point::* axis, std::int64_t side_px) {
    const auto [least, most] = std::ranges::minmax(stencil, {}, axis);
    return std::max(-(most.*axis), least.*axis - static_cast<double>(side_px)) > 2 * error_px;
  };
  return error_px <= settings_.tolerance_px || is_beyond(&Point::x, settings_.source.width) ||
         is_beyond(&Point::y, settings_.source.height);
}

Lattice::Cell Lattice::cell_of(const Rect& pixels, const Stencil& stencil) const {
  const auto stretch = [&](double Point::* axis, std::int64_t side_px) {
    // Of a line's two halves, at most one crosses a discontinuity.
    const auto slope = [&](std::size_t before, std::size_t after) {
      const double middle = stencil[4].*axis;
      return std::fmin(std::abs(middle - stencil[before].*axis),
                       std::abs(stencil[after].*axis - middle));
    };
    const double span_px =
        2 * std::hypot(slope(3, 5), slope(1, 7)) / static_cast<double>(pixels.width);
    const bool is_used = span_px >= (settings_.can_narrow ? finest_tolerance_px : least_stretch);
    return is_used ? std::min(span_px, static_cast<double>(side_px)) : 1;
  };
  return {
      pixels,
      {stencil[0], stencil[2], stencil[6], stencil[8]},
      {stretch(&Point::x, settings_.source.width), stretch(&Point::y, settings_.source.height)}};
}

void Lattice::visit_parts(const Rect& cell, const Rect& wanted, const CellVisitor& visit) const {
  const std::int64_t half = cell.width / 2;
  const Rect first{cell.x, cell.y, half, half};
  const std::vector<Stencil> quarters = stencils(first, 2, 2);
  for (std::int64_t index = 0; index < 4; ++index) {
    const Rect part = first.moved(index % 2 * half, index / 2 * half);
    if (intersection(part, wanted).empty()) {
      continue;
    }
    if (half == 1 || is_smooth(quarters[index])) {
      visit(cell_of(part, quarters[index]));
    } else {
      visit_parts(part, wanted, visit);
    }
  }
}

void Lattice::visit_roots(const Rect& result,
                          const std::function<void(const RootCell&)>& visit) const {
  for (std::int64_t row = result.y / pitch_px_; row * pitch_px_ < result.bottom(); ++row) {
    for (std::int64_t column = result.x / pitch_px_; column * pitch_px_ < result.right();
         ++column) {
      visit(cells_[row * columns_ + column]);
    }
  }
}

std::array<Point, 2> Lattice::span_of(const Cell& cell, const Rect& result) {
  const Rect part = intersection(cell.pixels, result);
  const std::array corners{cell.at(part.x, part.y), cell.at(part.right() - 1, part.y),
                           cell.at(part.x, part.bottom() - 1),
                           cell.at(part.right() - 1, part.bottom() - 1)};
  const auto [left, right] = std::ranges::minmax(corners, {}, &Point::x);
  const auto [top, bottom] = std::ranges::minmax(corners, {}, &Point::y);
  return {{{left.x, top.y}, {right.x, bottom.y}}};
}

Rect Lattice::region_of(const Cell& cell, const Rect& result) const {
  // A kernel's position may be off by this much through rounding, even in a large cell.
  constexpr double rounding_px = 0.25;
  const auto [least, most] = span_of(cell, result);
  const auto along = [&, &from = least, &to = most](double Point::* axis, std::int64_t side_px) {
    const auto side = static_cast<double>(side_px);
    if (!(to.*axis > -rounding_px && from.*axis < side + rounding_px)) {
      return std::pair<std::int64_t, std::int64_t>();
    }
    const double reach = settings_.support * (cell.stretch.*axis) + 1;
    const double first = std::max(std::floor(from.*axis - reach), 0.0);
    return std::pair(
        static_cast<std::int64_t>(first),
        static_cast<std::int64_t>(std::min(std::ceil(to.*axis + reach), side) - first));
  };
  const auto [x, width] = along(&Point::x, settings_.source.width);
  const auto [y, height] = along(&Point::y, settings_.source.height);
  return {x, y, width, height};
}

Rect Lattice::region(const Rect& result) const {
  Rect read;
  visit_roots(result, [&](const RootCell& root) {
    const bool is_known = root.is_split || result.contains(root.cell.pixels);
    read = bounding(read, is_known ? root.region_read : region_of(root.cell, result));
  });
  return read;
}

Rect Lattice::table_region(const Rect& result) const {
  const std::int64_t pitch_px = row_pitch_px();
  const std::int64_t first = result.y / pitch_px;
  const std::int64_t end = (result.bottom() - 1) / pitch_px + (pitch_px > 1 ? 2 : 1);
  return {result.x, table_rows_each * first, result.width, table_rows_each * (end - first)};
}

void Lattice::fill_table(const Rect& part, std::span<double> values) const {
  const std::int64_t pitch_px = row_pitch_px();
  const std::int64_t first_row = part.y / table_rows_each;
  const std::int64_t end_row = part.bottom() / table_rows_each;
  const auto add_row = [&](const Cell& cell, std::int64_t row) {
    const std::int64_t end = std::min(cell.pixels.right(), part.right());
    for (std::int64_t x = std::max(cell.pixels.x, part.x); x < end; ++x) {
      const Point position = cell.at(x, row * pitch_px);
      std::size_t at = table_rows_each * (row - first_row) * part.width + (x - part.x);
      for (double Point::* axis : {&Point::x, &Point::y}) {
        const double whole = static_cast<float>(std::floor(position.*axis));
        for (const double number : {whole, position.*axis - whole, cell.stretch.*axis}) {
          values[at] = number;
          at += part.width;
        }
      }
    }
  };
  if (pitch_px > 1) {
    for (std::int64_t row = first_row; row < end_row; ++row) {
      // The last row of the lattice is the lower side of the last cells.
      const std::int64_t y = std::min(row * pitch_px, settings_.result.height - 1);
      visit_roots({part.x, y, part.width, 1},
                  [&](const RootCell& root) { add_row(root.cell, row); });
    }
    return;
  }
  const Rect result{part.x, first_row, part.width, end_row - first_row};
  const auto add_cell = [&](const Cell& cell) {
    const Rect overlap = intersection(cell.pixels, result);
    for (std::int64_t y = overlap.y; y < overlap.bottom(); ++y) {
      add_row(cell, y);
    }
  };
  visit_roots(result, [&](const RootCell& root) {
    if (root.is_split) {
      visit_parts(root.cell.pixels, result, add_cell);
    } else {
      add_cell(root.cell);
    }
  });
}

}  // namespace millrace::stages
