#include "stages/filters/disk.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace millrace::stages::local {
namespace {

/// The disk's pixels with 0 <= x, y < radius, and which of them the squares so far cover.
class DiskQuadrant {
 public:
  /// The squares are as wide as the row below a tip, which is the shortest.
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

}  // namespace

DiskCover cover_disk(int radius_px) {
  return DiskQuadrant(radius_px).cover();
}

}  // namespace millrace::stages::local
