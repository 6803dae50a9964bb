#pragma once

#include "core/image_info.hpp"

// What is known of an image once its pixels have moved: the new size, and metadata to match.
namespace millrace {

/// The stored image is mirrored, and then its columns and rows are exchanged.
struct Orientation {
  /// From EXIF's and TIFF's 1 to 8.
  explicit Orientation(int code)
      : transposes(code >= 5),
        mirrors_x(code == 2 || code == 3 || code == 7 || code == 8),
        mirrors_y(code == 3 || code == 4 || code == 6 || code == 7) {}

  bool transposes;
  bool mirrors_x;
  bool mirrors_y;
};

ImageInfo cropped(ImageInfo info, const Rect& part);

/// The same ground at another size, as after a resize or at a level of a pyramid.
ImageInfo resized(ImageInfo info, Size size);

/// Turned upright from the way that `orientation`, EXIF's and TIFF's 1 to 8, says it is stored.
ImageInfo oriented(ImageInfo info, int orientation);

}  // namespace millrace
