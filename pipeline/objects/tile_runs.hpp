#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "core/pixel_view.hpp"
#include "core/sample_type.hpp"
#include "objects/blob_spool.hpp"

namespace millrace::objects {

/// The columns from `begin` to before `end` of one row of a tile, which all have one value.
struct Run {
  std::uint16_t begin = 0;
  std::uint16_t end = 0;
  std::uint32_t piece = 0;
};

/// A connected set of a tile's pixels that have one value. The pieces of several tiles make up a
/// component.
struct Piece {
  double value = 0;
  std::uint32_t area_px = 0;
  std::uint16_t first_x = 0;
  std::uint16_t first_y = 0;
};

static_assert(sizeof(Run) == 8 && sizeof(Piece) == 16, "parts store these records");

enum class Zeros { omitted, kept };

/// Takes NaN to equal itself.
inline bool is_same_value(double one, double other) {
  return one == other || (std::isnan(one) && std::isnan(other));
}

/// Calls `found(begin, end, value)` for each run of equal samples in a row.
template <typename Sample, typename Found>
void for_each_run(std::span<const Sample> row, const Found& found) {
  for (std::size_t begin = 0, end = 0; begin < row.size(); begin = end) {
    const Sample value = row[begin];
    const bool is_nan = std::isnan(static_cast<double>(value));
    end = begin + 1;
    while (end < row.size() &&
           (row[end] == value || (is_nan && std::isnan(static_cast<double>(row[end]))))) {
      ++end;
    }
    found(begin, end, static_cast<double>(value));
  }
}

/// Calls `touch(one, other)` for each pair of runs from two rows that overlap once `others` is
/// moved right by `shift_px`, and widened by `reach_px` on each side.
template <typename AnyRun, typename Touch>
void for_each_overlap(std::span<AnyRun> ones, std::span<AnyRun> others, std::int64_t shift_px,
                      int reach_px, const Touch& touch) {
  auto first = others.begin();
  for (AnyRun& one : ones) {
    while (first != others.end() && first->end + shift_px + reach_px <= one.begin) {
      ++first;
    }
    for (auto other = first; other != others.end() && other->begin + shift_px - reach_px < one.end;
         ++other) {
      touch(one, *other);
    }
  }
}

/// A union-find forest in which the least index of each set is its root.
class DisjointSets {
 public:
  explicit DisjointSets(std::size_t count);

  std::uint32_t root_of(std::uint32_t index) {
    while (parents_[index] != index) {
      index = parents_[index] = parents_[parents_[index]];
    }
    return index;
  }

  void join(std::uint32_t one, std::uint32_t other) {
    one = root_of(one);
    other = root_of(other);
    parents_[std::max(one, other)] = std::min(one, other);
  }

 private:
  std::vector<std::uint32_t> parents_;
};

/// A tile as runs, which are labelled within the tile.
struct TileRuns {
  /// The most memory that making or loading these takes, for each pixel of the tile.
  static constexpr std::int64_t worker_bytes_per_px(Zeros zeros) {
    return zeros == Zeros::kept ? 64 : 32;
  }

  static TileRuns of(const PixelView& tile, SampleType type, Zeros zeros, int connectivity);
  static TileRuns load(const SpooledBlob& blob);
  /// Reads only the start of the blob.
  static std::int64_t piece_count(const SpooledBlob& blob);
  Bytes pack() const { return pack_arrays(pieces, runs, row_starts); }

  std::int64_t height() const { return std::ssize(row_starts) - 1; }
  std::span<const Run> row(std::int64_t y) const {
    return {runs.data() + row_starts[y], runs.data() + row_starts[y + 1]};
  }

  std::vector<Piece> pieces;  ///< In the raster order of their first pixels.
  std::vector<Run> runs;
  std::vector<std::uint32_t> row_starts{0};  ///< Indices into `runs`, with one more for the end.
};

}  // namespace millrace::objects
