#pragma once

#include "core/image_info.hpp"

// What is known of an image once its pixels have moved: the new size, and metadata to match.
namespace millrace {

ImageInfo cropped(ImageInfo info, const Rect& part);

/// The same ground at another size, as after a resize or at a level of a pyramid.
ImageInfo resized(ImageInfo info, Size size);

/// Turned upright from the way that `orientation`, EXIF's and TIFF's 1 to 8, says it is stored.
ImageInfo oriented(ImageInfo info, int orientation);

}  // namespace millrace
