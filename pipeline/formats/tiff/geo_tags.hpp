#pragma once

#include <cstdint>

#include "core/georeferencing.hpp"
#include "formats/metadata/fields.hpp"
#include "formats/tiff/directory.hpp"

// GeoTIFF's tags, and the one for RPCs.
namespace millrace::formats::tiff {

/// From the directory at `offset`. False if some of it is damaged, and was left out.
bool read_geo_tags(FieldReader& reader, std::uint64_t offset, Georeferencing& georeferencing);

void set_geo_tags(Directory& directory, const Georeferencing& georeferencing);

}  // namespace millrace::formats::tiff
