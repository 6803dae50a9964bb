#pragma once

#include <string>
#include <string_view>

#include "core/metadata.hpp"
#include "formats/metadata/ifd.hpp"

namespace millrace::formats {

/// Removes the kinds of metadata that `kept` does not name. The palette always stays, since the
/// samples mean nothing without it. The ICC profile is no part of Metadata, and is the caller's.
void keep_only(Metadata& metadata, const KeptMetadata& kept);

// Metadata can hold small copies of the picture. After a crop or a blur they would still show
// what was removed, so they are written only where Metadata::keeps_previews allows.

/// Overwrites the pictures inside EXIF fields with zeros. A maker's note so keeps its length, and
/// the offsets in it stay true.
void blank_previews(Fields& fields);

/// Removes thumbnails, depth maps, and any other property whose value is an encoded picture.
std::string xmp_without_previews(std::string_view packet);

/// The image's IPTC records, without a preview that is outdated.
Blob current_iptc(const Metadata& metadata);

/// Removes every preview now, for pixels that are changed as they are read.
void remove_previews(Metadata& metadata);

}  // namespace millrace::formats
