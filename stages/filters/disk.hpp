#pragma once

#include <vector>

namespace millrace::stages::local {

/// The disk x^2 + y^2 <= radius^2, less its four tips on the axes, as a union of equal squares.
struct DiskCover {
  int square_radius_px = 0;
  /// The x and y of each centre in one quadrant. Their mirror images complete the disk.
  std::vector<double> centres;
};

/// For a radius of at least 1.
DiskCover cover_disk(int radius_px);

}  // namespace millrace::stages::local
