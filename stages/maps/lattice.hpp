#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "core/geometry.hpp"
#include "core/georeferencing.hpp"

namespace millrace::stages {

/// Where each pixel of a warp's result lies in its source. Positions are exact at the corners of
/// square cells that are fixed to the result's grid, and interpolated between them, so no position
/// depends on the chunk. A cell that no interpolation follows, as at a pole or at the antimeridian,
/// is split into quarters, down to single pixels. Thread-safe.
class Lattice {
 public:
  /// Converts the result's image coordinates to the source's in place, or to NaN.
  using Mapping = std::function<void(std::span<Point>)>;

  struct Settings {
    Size result;
    Size source;
    double tolerance_px = 0;  ///< The most by which a position may be off, in source pixels.
    /// How far the filter reads, in units of its stretch: the source pixels that a result spans.
    double support = 0;
    bool can_narrow = false;  ///< The filter's stretch may be below 1.
  };

  /// The numbers that the table has for each column of a lattice row: see kernels/maps/warp.cl.
  static constexpr std::int64_t table_rows_each = 6;

  Lattice(Mapping mapping, const Settings& settings);

  /// Whether every pixel, or any pixel, of the result lies in the source.
  bool covers_all() const { return covers_all_; }
  bool covers_any() const { return !region_of_all_.empty(); }
  Point largest_stretch() const { return largest_stretch_; }
  double mean_stretched_area() const { return mean_stretched_area_; }
  std::int64_t held_bytes() const { return std::ssize(cells_) * std::int64_t{sizeof(RootCell)}; }

  /// The source's pixels that `result` reads. It is empty if `result` lies outside the source.
  Rect region(const Rect& result) const;

  /// The rows of the result from one row of the table's lattice to the next.
  std::int64_t row_pitch_px() const { return has_split_cells_ ? 1 : pitch_px_; }
  /// The part of the table that `result` reads.
  Rect table_region(const Rect& result) const;
  void fill_table(const Rect& part, std::span<double> values) const;

 private:
  /// The positions of a square's corners, of the middles of its sides and of its centre, by rows.
  using Stencil = std::array<Point, 9>;

  /// A square in which positions are interpolated. Its corners are at the centres of pixels.
  struct Cell {
    Rect pixels;
    std::array<Point, 4> corners;
    Point stretch;

    Point at(std::int64_t x, std::int64_t y) const;
  };

  struct RootCell {
    Cell cell;
    bool is_split = false;
    Rect region_read;  ///< What the whole cell reads of the source.
  };

  using CellVisitor = std::function<void(const Cell&)>;

  void choose_pitch();
  /// Makes the cells of a pitch, and returns how many of them need splitting.
  std::int64_t make_cells(std::int64_t pitch_px);
  /// Looks at every cell's parts, and returns the side of the smallest.
  std::int64_t survey();

  std::vector<Stencil> stencils(const Rect& first, std::int64_t columns, std::int64_t rows) const;
  bool is_smooth(const Stencil& stencil) const;
  Cell cell_of(const Rect& pixels, const Stencil& stencil) const;
  /// Visits the smallest parts of a cell that overlap `wanted`.
  void visit_parts(const Rect& cell, const Rect& wanted, const CellVisitor& visit) const;
  void visit_roots(const Rect& result, const std::function<void(const RootCell&)>& visit) const;
  /// The least and the greatest position in the overlap of a cell with `result`.
  static std::array<Point, 2> span_of(const Cell& cell, const Rect& result);
  Rect region_of(const Cell& cell, const Rect& result) const;

  Mapping mapping_;
  Settings settings_;
  std::int64_t pitch_px_ = 1;
  std::int64_t columns_ = 0;
  std::vector<RootCell> cells_;
  bool has_split_cells_ = false;
  bool covers_all_ = true;
  Rect region_of_all_;
  Point largest_stretch_;
  double mean_stretched_area_ = 0;
};

}  // namespace millrace::stages
