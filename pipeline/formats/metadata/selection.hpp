#pragma once

#include <string>
#include <string_view>

#include "core/metadata.hpp"
#include "formats/metadata/ifd.hpp"

namespace millrace::formats {

/// Removes the kinds of metadata that `kept` does not name. The palette always stays, since the
/// samples mean nothing without it. The ICC profile is not in Metadata, so the caller must remove
/// it.
void keep_only(Metadata& metadata, const KeptMetadata& kept);

// Metadata can hold previews, which are small copies of the picture. After a crop or a blur a
// preview would still show what was removed, so previews are written only if
// Metadata::keeps_previews allows.

/// Overwrites the pictures inside EXIF fields with zeros. A maker note keeps its length, so the
/// offsets in it stay valid.
void blank_previews(Fields& fields);

/// Removes thumbnails, depth maps, and any other property whose value is an encoded picture.
std::string xmp_without_previews(std::string_view packet);

/// The IPTC records to write, without an outdated preview.
Blob current_iptc(const Metadata& metadata);

/// Removes every preview at once. This is for pixels that are changed while they are read.
void remove_previews(Metadata& metadata);

}  // namespace millrace::formats
