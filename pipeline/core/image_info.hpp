#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include "core/geometry.hpp"
#include "core/image_info.hpp"
#include "core/metadata.hpp"
#include "core/sample_type.hpp"

namespace millrace {

/// Up to this, a coordinate is exact in a float32.
constexpr std::int64_t max_side_px = std::int64_t{1} << 24;
constexpr std::int64_t max_area_px = std::int64_t{1} << 42;
constexpr int max_bands = 4096;

/// What the first one, three or four bands mean. Bands after those are alpha or unspecified.
enum class Colour { grey, rgb, cmyk };

/// What an image's samples stand for. Reading, resampling, levels and writing all follow from it.
enum class ImageKind {
  picture,      ///< A photograph or a scan, whose samples are shades.
  measurement,  ///< Quantities, which are read as they are stored.
  labels,       ///< Class codes or object ids, which are never averaged.
};

/// As a job file writes them, in the order of ImageKind.
constexpr std::array<std::string_view, 3> image_kind_names{"picture", "measurement", "labels"};

struct Alpha {
  int band = 0;
  bool associated = false;  ///< The other bands are already multiplied by it.
  /// A pixel whose alpha is 0 is missing, and all other pixels weigh alike. Georeferenced files are
  /// read this way, because GDAL tags the fourth band as alpha even if it is infrared.
  bool is_mask = false;

  bool operator==(const Alpha&) const = default;
};

/// The rules for reading and computing pixels are revised when a release corrects a wrong result.
/// Resume records and shard parts state the revision that decided their pixels.
enum class Revision {
  first = 1,
  /// Brought kinds of image, and the other changed defaults that CHANGELOG.md lists with them.
  second = 2,
  latest = second,
};

/// All that is known of an image without its pixels.
struct ImageInfo {
  Size size;
  int bands = 1;
  SampleType type = SampleType::uint8;
  double white = 255;
  Colour colour = Colour::grey;
  std::optional<Alpha> alpha;
  std::optional<double> nodata;  ///< As declared; it may be NaN.
  Blob icc_profile;
  bool masked = false;  ///< A mask beside the pixels says which of them are nodata.
  Metadata metadata;
  ImageKind kind = ImageKind::picture;
  /// The latest revision that changed how this image is read or computed. Whatever applies a
  /// corrected rule raises it, so that pixels from before the correction are not reused.
  Revision revision = Revision::first;

  std::int64_t pixel_bytes() const { return bands * traits(type).bytes; }
};

constexpr std::int64_t max_planes = 1'000'000;

/// A dimension of a stack.
struct Axis {
  char name = 'Z';  ///< 'Z' for depth or 'T' for time.
  std::int64_t size = 1;
  std::optional<double> step;  ///< From one plane to the next.
  std::string unit;            ///< Of the step, as OME writes it: "µm", "s".

  bool operator==(const Axis&) const = default;
};

/// Planes in a row that make up one stack, such as a position of a microscope.
struct PlaneSeries {
  std::int64_t count = 1;
  /// The slowest first; their sizes multiply to `count`. Empty if the planes are merely pages.
  std::vector<Axis> axes;

  bool operator==(const PlaneSeries&) const = default;
};

/// The images of one file that go through a job: scanned pages, depths, times or frames.
struct Planes {
  std::int64_t count = 1;
  std::vector<PlaneSeries> series;  ///< Empty if the format has none; else they hold every plane.

  /// Empty unless all planes are in one series.
  std::vector<Axis> axes() const {
    return series.size() == 1 ? series[0].axes : std::vector<Axis>();
  }

  bool operator==(const Planes&) const = default;
};

// What is known of an image once its pixels have moved: the new size, and metadata to match.

/// The stored image is mirrored, and then its columns and rows are exchanged.
struct Orientation {
  /// From EXIF's and TIFF's 1 to 8.
  explicit Orientation(int code)
      : transposes(code >= 5),
        mirrors_x(code == 2 || code == 3 || code == 7 || code == 8),
        mirrors_y(code == 3 || code == 4 || code == 6 || code == 7) {}

  Rect to_upright(const Rect& stored, Size image) const {
    return transposes ? mirrored(stored, image).transposed() : mirrored(stored, image);
  }
  /// `image` is the stored size in both.
  Rect to_stored(const Rect& upright, Size image) const {
    return mirrored(transposes ? upright.transposed() : upright, image);
  }
  Rect mirrored(const Rect& rect, Size image) const {
    return {mirrors_x ? image.width - rect.right() : rect.x,
            mirrors_y ? image.height - rect.bottom() : rect.y, rect.width, rect.height};
  }

  bool transposes;
  bool mirrors_x;
  bool mirrors_y;
};

/// `part` may reach beyond the image.
ImageInfo cropped(ImageInfo info, const Rect& part);

/// The same ground at another size, as after a resize or at a level of a pyramid.
ImageInfo resized(ImageInfo info, Size size);

/// Turned upright from the way that `orientation`, EXIF's and TIFF's 1 to 8, says it is stored.
ImageInfo oriented(ImageInfo info, int orientation);

/// Turned about its centre, which becomes that of `size`. `across` is where a step to the right in
/// the result goes in the image. It loses an RPC, and a pixel size that is not square.
ImageInfo rotated(ImageInfo info, Size size, Point across);

}  // namespace millrace
