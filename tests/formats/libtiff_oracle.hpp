#pragma once

#include <tiffio.h>

#include <memory>

#include "tests/support/pictures.hpp"

namespace millrace::test {

using TiffHandle = std::unique_ptr<TIFF, void (*)(TIFF*)>;

struct TiffStyle {
  const char* mode = "w";  ///< With b for big-endian, 8 for BigTIFF; a adds a page.
  int compression = COMPRESSION_NONE;
  int predictor = PREDICTOR_NONE;
  Size tile;  ///< Empty for strips.
  int rows_per_strip = 5;
  std::function<void(TIFF*)> set_more_tags;
};

TiffHandle open_with_libtiff(const std::filesystem::path& path, const char* mode = "r");
/// Starts a file, with its tags set and no pixels yet.
TiffHandle start_with_libtiff(const std::filesystem::path& path, const ImageInfo& info,
                              const TiffStyle& style);
void write_with_libtiff(const std::filesystem::path& path, const Picture& picture,
                        const TiffStyle& style = {});
/// Reads the pixels. Of the picture's ImageInfo, only the size, bands and type are set.
Picture read_with_libtiff(const std::filesystem::path& path);

/// Sets a tag that libtiff does not know, as text.
void set_text_tag(TIFF* tiff, std::uint32_t tag, const char* text);

template <typename Value>
Value tag_of(const TiffHandle& tiff, std::uint32_t tag) {
  Value value{};
  TIFFGetField(tiff.get(), tag, &value);
  return value;
}

}  // namespace millrace::test
