#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "core/geometry.hpp"
#include "core/georeferencing.hpp"
#include "core/path_sandbox.hpp"

namespace millrace::geo {

/// A closed line, whose last point joins its first.
using Ring = std::vector<Point>;

/// Reads the polygons of a vector file, as far as they are near an image, in that image's
/// coordinates. Outer rings have a positive area and holes a negative one, so a point is inside if
/// its winding number is positive. Where the file or the image has no CRS, the two are taken to
/// share one. Throws ErrorKind::file if the file cannot be read or has no polygon.
std::vector<Ring> read_outlines(const std::filesystem::path& path,
                                std::shared_ptr<const PathSandbox> sandbox,
                                const Georeferencing& image, Size size);

}  // namespace millrace::geo
