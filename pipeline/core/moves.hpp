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
