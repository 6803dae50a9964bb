#pragma once

#include <string>
#include <vector>

#include "core/image_info.hpp"
#include "formats/tiff/directory.hpp"
#include "formats/tiff/tag_reader.hpp"

// Between an image's metadata and the tags of a TIFF.
namespace millrace::formats::tiff {

/// Sets the nodata, the profile and the metadata from the current directory, which is a full-size
/// plane's. `info` has the size, bands and type of that plane as it is stored. One of
/// GDAL's tags makes it a measurement, and class names in a sidecar make it labels. Returns what
/// belongs in Header::unread_metadata.
std::vector<std::string> read_metadata_tags(TagReader& tags, ImageInfo& info);

/// What a later channel's directory says of its own bands. Empty if it says nothing.
std::vector<BandMetadata> read_band_tags(const storage::File& file, std::uint64_t offset,
                                         int bands);

/// What every level needs for its samples to be understood. Call it after the photometric tag is
/// set.
void set_level_tags(Directory& directory, const ImageInfo& info);

/// What only a full-size directory holds.
void set_metadata_tags(Directory& directory, const ImageInfo& info);

}  // namespace millrace::formats::tiff
