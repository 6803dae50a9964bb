#pragma once

#include <cstring>

#include "libtiff_oracle.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"

namespace millrace::test {

/// Sets tags whose values are single integers.
inline std::function<void(TIFF*)> setting(std::vector<std::pair<std::uint32_t, int>> tags) {
  return [tags = std::move(tags)](TIFF* tiff) {
    for (const auto& [tag, value] : tags) {
      REQUIRE(TIFFSetField(tiff, tag, value) == 1);
    }
  };
}

template <typename Sample>
std::vector<Sample> samples_of(const Picture& picture) {
  std::vector<Sample> samples(picture.bytes.size() / sizeof(Sample));
  std::memcpy(samples.data(), picture.bytes.data(), picture.bytes.size());
  return samples;
}

/// A TIFF that a test makes, and then reads.
struct TiffInput {
  ScratchFolder folder;
  std::filesystem::path path = folder / "in.tif";

  std::unique_ptr<formats::BlockSource> open(std::int64_t page = 0,
                                             const ReadOptions& options = {}) const {
    return formats::open_image(path, options)->open_plane(page);
  }

  /// Writes a file with the given header, true or not, and
  /// `stream` as its first tile or strip.
  void forge(const ImageInfo& info, const TiffStyle& style,
             std::string stream = "eight bytes") const {
    const TiffHandle tiff = start_with_libtiff(path, info, style);
    const auto write = style.tile.area() > 0 ? TIFFWriteRawTile : TIFFWriteRawStrip;
    REQUIRE(write(tiff.get(), 0, stream.data(), std::ssize(stream)) > 0);
  }

  std::string first_stream() const {
    const TiffHandle tiff = open_with_libtiff(path);
    return contents_of(path).substr(TIFFGetStrileOffset(tiff.get(), 0),
                                    TIFFGetStrileByteCount(tiff.get(), 0));
  }
};

}  // namespace millrace::test
