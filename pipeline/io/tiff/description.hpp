#pragma once

#include <string_view>

#include "core/image_info.hpp"
#include "io/tiff/tag_reader.hpp"

namespace millrace::io::tiff {

/// What the pixels of the current directory mean. Refuses all that it could get wrong.
ImageInfo describe_image(const TagReader& tags);

bool is_georeferenced(const TagReader& tags);

/// Refuses a file in which `first`, the current directory, is not the only plane. It leaves the
/// reader at the last directory.
void check_single_plane(TagReader& tags, const ImageInfo& first);

/// For a valid file that Millrace cannot read. `command` converts it.
[[noreturn]] void refuse(const File& file, std::string_view feature, std::string_view command);

}  // namespace millrace::io::tiff
