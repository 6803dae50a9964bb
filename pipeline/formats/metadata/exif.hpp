#pragma once

#include <optional>
#include <string>

#include "core/image_info.hpp"
#include "formats/metadata/ifd.hpp"

namespace millrace::formats {

/// The directories of an EXIF block, without the tags that link them. The thumbnail is not kept,
/// since it would show the image as it was before the job.
struct Exif {
  /// The descriptive tags of the first directory: who made the image, with what, and when.
  Fields image;
  Fields photo;
  Fields interoperability;  ///< The child directory of `photo`.
  Fields gps;
  /// The byte order that was read. It is kept because a maker note cannot be converted to another.
  std::endian order = std::endian::native;

  bool empty() const { return image.empty() && photo.empty() && gps.empty(); }
};

/// Sets the EXIF, orientation and resolution of `info` from the first directory of a TIFF or an
/// EXIF block. If the directory states no orientation, the XMP's counts, so read the XMP first.
void read_exif(const Ifd& first, ImageInfo& info);

/// Sets the orientation from the XMP, for an image whose EXIF states none.
void read_xmp_orientation(ImageInfo& info);

/// Parses a block that serialise_exif wrote, such as Metadata::exif.
Exif parse_exif(const Blob& block);

/// The EXIF to write to a TIFF: with the image's present size, and without outdated previews.
/// Orientation and resolution are left out, since a TIFF has its own tags for them.
Exif current_exif(const ImageInfo& info);

/// The tags that state a resolution.
Fields resolution_fields(const std::optional<Resolution>& resolution);

/// The EXIF block to write to a format other than TIFF, with orientation and resolution. It is
/// empty for an upright image that has no EXIF, unless `for_resolution` asks for a block just to
/// state the resolution.
std::string exif_block(const ImageInfo& info, bool for_resolution);

/// Adds the tags of `exif.image` to `directory`, and the other directories as its children.
void set_exif_tags(IfdWriter& directory, const Exif& exif);

/// Writes an EXIF block, from its TIFF header on, in its own byte order. The maker note stays at
/// its offset, since most maker notes hold offsets that count from that header.
std::string serialise_exif(const Exif& exif);

}  // namespace millrace::formats
