#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/georeferencing.hpp"
#include "core/image_info.hpp"
#include "core/metadata.hpp"
#include "formats/metadata/ifd.hpp"

// Between an image's metadata and the tags of a TIFF.
namespace millrace::formats::tiff {

/// Sets the nodata, the profile and the metadata from the current directory, which is a full-size
/// plane's. `info` has the size, bands and type of that plane as it is stored. One of
/// GDAL's tags makes it a measurement, and class names in a sidecar make it labels. Returns what
/// belongs in Header::unread_metadata.
std::vector<std::string> read_metadata_tags(const Ifd& tags, ImageInfo& info);

/// What a later channel's directory says of its own bands. Empty if it says nothing.
std::vector<BandMetadata> read_band_tags(const IfdReader& tiff, std::uint64_t offset, int bands);

/// What every level needs for its samples to be understood. Call it after the photometric tag is
/// set.
void set_level_tags(IfdWriter& directory, const ImageInfo& info);

/// What only a full-size directory holds.
void set_metadata_tags(IfdWriter& directory, const ImageInfo& info);

// Between an image's kind and what a TIFF says that implies it.

/// `info` has the file's metadata and palette. `otherwise` is what the file's tags, description and
/// sidecars imply.
ImageKind implied_kind(const ImageInfo& info, ImageKind otherwise);

/// The image's metadata, with GDAL's LAYER_TYPE item where a reader would otherwise take class
/// codes for quantities, quantities for class codes, or either for a picture's shades. An item of
/// Millrace's own states the significant bits of a measurement.
Metadata metadata_stating_kind(const ImageInfo& info);

/// Removes that item, and returns its value. 0 if there is none.
int take_significant_bits(Metadata& metadata);

/// The bits that an integer image's white implies, if they are fewer than its type's.
std::optional<int> significant_bits_of(const ImageInfo& info);

/// Reads a number as GDAL and its kin write them, whatever the locale. Empty if it is none.
std::optional<double> parse_gdal_number(std::string_view text);

/// Takes the items and band descriptions from a GDAL_METADATA tag, which may be empty. False if
/// some of it is damaged, and was left out.
bool read_gdal_metadata(std::string_view xml, int bands, Metadata& metadata);

/// The text of that tag. Empty if there is nothing to say.
std::string gdal_metadata_xml(const Metadata& metadata);

// GeoTIFF's tags, and the one for RPCs.

/// From the directory at `offset`. False if some of it is damaged, and was left out.
bool read_geo_tags(const Ifd& directory, Georeferencing& georeferencing);

void set_geo_tags(IfdWriter& directory, const Georeferencing& georeferencing);

}  // namespace millrace::formats::tiff
