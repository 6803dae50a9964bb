#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include "core/geometry.hpp"
#include "core/metadata.hpp"
#include "core/planes.hpp"
#include "core/sample_type.hpp"

namespace millrace {

/// The longest side of an image. Every coordinate up to it is exact in a float32.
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

/// The names that a job file uses, in the order of ImageKind.
constexpr std::array<std::string_view, 3> image_kind_names{"picture", "measurement", "labels"};

struct Alpha {
  int band = 0;
  bool associated = false;  ///< The other bands are premultiplied by alpha.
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

struct Collection;

/// Describes one 2-D image: everything about it except its pixels.
struct ImageInfo {
  Size size;
  int bands = 1;
  SampleType type = SampleType::uint8;
  double white = 255;  ///< The sample value of full intensity.
  Colour colour = Colour::grey;
  std::optional<Alpha> alpha;
  std::optional<double> nodata;  ///< The declared nodata value, which may be NaN.
  Blob icc_profile;
  bool masked = false;  ///< A mask beside the pixels says which of them are nodata.
  Metadata metadata;
  ImageKind kind = ImageKind::picture;
  /// The latest revision that changed how this image is read or computed. Whatever applies a
  /// corrected rule raises it, so that pixels from before the correction are not reused.
  Revision revision = Revision::first;
  /// Set for an `each` input, which is no single image. The rest then describes its first file.
  std::shared_ptr<const Collection> collection;

  std::int64_t pixel_bytes() const { return bands * traits(type).bytes; }
  bool operator==(const ImageInfo&) const = default;
};

/// Compares nodata values, and takes NaN to equal itself.
bool is_same_nodata(std::optional<double> one, std::optional<double> other);

/// The transform that makes a stored image upright: first the mirrors, then the transposition.
struct Orientation {
  /// `code` is the value of the Orientation tag of EXIF and TIFF, from 1 to 8.
  explicit Orientation(int code)
      : transposes(code >= 5),
        mirrors_x(code == 2 || code == 3 || code == 7 || code == 8),
        mirrors_y(code == 3 || code == 4 || code == 6 || code == 7) {}

  Rect to_upright(const Rect& stored, Size image) const {
    return transposes ? mirrored(stored, image).transposed() : mirrored(stored, image);
  }
  /// As in to_upright(), `image` is the size of the stored image.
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

// These functions describe an image after a geometric operation. They set its size, and update the
// metadata that depends on geometry, such as georeferencing and resolution.

/// `region` may reach beyond the image.
ImageInfo cropped(ImageInfo info, const Rect& region);

/// The result covers the same extent with `size` pixels, as a resize or a pyramid level does.
ImageInfo resized(ImageInfo info, Size size);

/// The result is the upright form of an image that is stored with the given Orientation code.
ImageInfo oriented(ImageInfo info, int orientation);

/// The image is rotated about its centre, which becomes the centre of `size`. `across` is the
/// direction of the result's x axis in the original. An RPC and a non-square pixel size are
/// dropped.
ImageInfo rotated(ImageInfo info, Size size, Point across);

}  // namespace millrace
