#pragma once

#include <optional>
#include <string>

#include "core/image_info.hpp"
#include "formats/metadata/ifd.hpp"

namespace millrace::formats {

/// The directories of EXIF, without the tags that point from one to another. There is no
/// thumbnail, since it would show the image as it once was.
struct Exif {
  /// Who made the image, with what and when. The rest of a first directory is about storage.
  Fields image;
  Fields photo;
  Fields interoperability;  ///< Below `photo`.
  Fields gps;
  /// As it was read. A maker's note is in the same order, and cannot be turned to another.
  std::endian order = std::endian::native;

  bool empty() const { return image.empty() && photo.empty() && gps.empty(); }
};

/// Sets the EXIF, the orientation and the resolution from the directory at `offset`. If that has
/// no orientation, the one in the XMP counts, so the XMP must have been read already.
void read_exif(const Ifd& first, ImageInfo& info);

/// Sets the orientation from the XMP, for an image whose EXIF states none.
void read_xmp_orientation(ImageInfo& info);

/// The directories of Metadata::exif.
Exif parse_exif(const Blob& block);

/// The image's EXIF with its present size and without outdated previews. It is for a TIFF, which
/// has tags of its own for orientation and resolution.
Exif current_exif(const ImageInfo& info);

/// The tags that state a resolution.
Fields resolution_fields(const std::optional<Resolution>& resolution);

/// For any other format: EXIF with orientation and resolution, from its TIFF header on. Empty
/// if the image is upright and has no EXIF, unless the block is needed `for_resolution` alone.
std::string exif_block(const ImageInfo& info, bool for_resolution);

/// Adds the tags of `exif.image` to `directory`, and the other directories as its children.
void set_exif_tags(IfdWriter& directory, const Exif& exif);

/// Writes an EXIF block, from its TIFF header on, in its own byte order. The maker note stays at
/// its offset, since most maker notes hold offsets that count from that header.
std::string serialise_exif(const Exif& exif);

}  // namespace millrace::formats
