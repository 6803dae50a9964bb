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

// Converts between an image's metadata and the tags of a TIFF. gdal_tags.cpp and geo_tags.cpp hold
// the functions for GDAL's and GeoTIFF's tags.
namespace millrace::formats::tiff {

/// Sets the nodata value, profile and metadata of `info` from a full-size directory. `info` already
/// has the stored size, bands and type. Any of GDAL's tags makes the image a measurement.
/// Returns the entries for Header::unread_metadata.
std::vector<std::string> read_metadata_tags(const Ifd& tags, ImageInfo& info);

/// Reads the band metadata from the directory of a channel other than the first. Returns no bands
/// if it has none.
std::vector<BandMetadata> read_band_tags(const IfdReader& tiff, std::uint64_t offset, int bands);

/// Sets the tags that every level needs: nodata, palette, polarity and orientation. Call it after
/// the photometric tag is set.
void set_level_tags(IfdWriter& directory, const ImageInfo& info);

/// Sets the metadata tags that only a full-size directory holds.
void set_metadata_tags(IfdWriter& directory, const ImageInfo& info);

/// The kind of image that the metadata and palette in `info` imply. `otherwise` is the kind that
/// the file's tags and description suggest.
ImageKind implied_kind(const ImageInfo& info, ImageKind otherwise);

/// Removes Millrace's item of significant bits, and returns its value or 0.
int take_significant_bits(Metadata& metadata);

/// The bits that an integer image's white implies, if they are fewer than its type's.
std::optional<int> significant_bits_of(const ImageInfo& info);

/// Parses a number in any spelling that GDAL and similar programs write, whatever the locale.
std::optional<double> parse_gdal_number(std::string_view text);

/// Reads the items and band descriptions from the text of a GDAL_METADATA tag, which may be empty.
/// Returns false if damaged items were left out.
bool read_gdal_metadata(std::string_view xml, int bands, Metadata& metadata);

/// The text of a GDAL_METADATA tag, which is empty if the metadata needs none.
std::string gdal_metadata_xml(const Metadata& metadata);

/// Reads GeoTIFF's tags and the RPC tag. Returns false if damaged values were left out.
bool read_geo_tags(const Ifd& directory, Georeferencing& georeferencing);

void set_geo_tags(IfdWriter& directory, const Georeferencing& georeferencing);

}  // namespace millrace::formats::tiff
