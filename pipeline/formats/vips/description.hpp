#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "formats/dataset.hpp"
#include "formats/vips/loaded_image.hpp"

namespace millrace::formats::vips {

/// The plane as libvips gives it, with all its metadata, and what one reader of it holds.
Header describe_plane(const InspectedFile& inspected, VipsImage* image);

/// Reads the orientation and all else from an EXIF block, which may be empty, and from the XMP that
/// `header` already has. Notes what the files beside this one say.
void read_exif_and_sidecars(const storage::File& file, std::string_view exif, Header& header);

// libvips expands palettes, and brings samples of unusual depths to 8 or 16 bits, each format in
// its own way. This turns what it gives into what the image's kind asks for.

/// Empty if the samples use the whole range of their type.
std::optional<Depth> depth_of(const InspectedFile& inspected, VipsImage* image);

/// `loaded` gives the pixels as libvips does. The result has a picture's stretched shades or a
/// measurement's stored values, and a palette's indices if they are wanted.
std::unique_ptr<BlockSource> with_samples_for(ImageKind kind, std::unique_ptr<BlockSource> loaded,
                                              const InspectedFile& inspected,
                                              const std::optional<Depth>& depth);

}  // namespace millrace::formats::vips
