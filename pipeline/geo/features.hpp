#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "core/geometry.hpp"
#include "core/georeferencing.hpp"
#include "core/path_sandbox.hpp"

namespace millrace::geo {

/// A closed line, whose last point joins its first.
using Ring = std::vector<Point>;

/// The polygons of one feature of a vector file. Outer rings have a positive area and holes a
/// negative one, so a point is inside if its winding number is positive.
struct Feature {
  double number = 0;
  std::vector<Ring> rings;
};

/// Reads the features that have polygons, as far as they are near an image, in that image's
/// coordinates. Where the file or the image has no CRS, the two are taken to share one. A feature's
/// number is its place in the file, from 1, or else its `attribute`, which must be a uint32. Throws
/// ErrorKind::file if the file cannot be read or has no polygon.
std::vector<Feature> read_features(const std::filesystem::path& path,
                                   std::shared_ptr<const PathSandbox> sandbox,
                                   const Georeferencing& image, Size size,
                                   const std::string& attribute = "");

}  // namespace millrace::geo
