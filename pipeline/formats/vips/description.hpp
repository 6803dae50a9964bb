#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "formats/dataset.hpp"
#include "formats/vips/loaded_image.hpp"

namespace millrace::formats::vips {

/// Describes a plane as libvips loads it, with all its metadata and the memory of one reader.
Header describe_plane(const InspectedFile& inspected, VipsImage* image);

/// Reads an EXIF block, which may be empty. The orientation falls back on the XMP that `header`
/// already has.
void read_exif_metadata(std::string_view exif, Header& header);

// libvips expands palettes, and converts samples of unusual depths to 8 or 16 bits, differently for
// each format. The next two functions recover the samples that the image's kind calls for.

/// Returns nothing if the samples use the whole range of their type.
std::optional<Depth> depth_of(const InspectedFile& inspected, VipsImage* image);

/// Converts the pixels that libvips has `loaded`. A picture gets shades that are stretched to its
/// type, and a measurement gets the stored values. A palette's indices are recovered if they are
/// wanted.
std::unique_ptr<BlockSource> with_samples_for(ImageKind kind, std::unique_ptr<BlockSource> loaded,
                                              const InspectedFile& inspected,
                                              const std::optional<Depth>& depth);

}  // namespace millrace::formats::vips
