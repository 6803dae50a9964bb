#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>

#include "formats/dataset.hpp"

// Sources that wrap another source, and change its pixels as they are read.
namespace millrace::formats {

/// Converts a run of pixels. The two runs do not overlap, and threads share the function.
using PixelFunction = std::function<void(const std::byte* from, std::byte* to, std::int64_t count)>;

/// The pixels of `source`, converted to the pixels that `info` describes.
std::unique_ptr<BlockSource> converted(std::unique_ptr<BlockSource> source, const ImageInfo& info,
                                       PixelFunction function);

using SourceOpener = std::function<std::unique_ptr<BlockSource>()>;

/// The blocks of `source`, described by `header`. `mask` opens the mask, if the header states one.
std::unique_ptr<BlockSource> with_header(std::shared_ptr<const BlockSource> source, Header header,
                                         SourceOpener mask);

/// The pixels of `source`, made upright from an orientation of 1 to 8, as in EXIF and TIFF. A large
/// source whose blocks do not suit the new order is first copied to a file in `spool_folder`, or in
/// the system's temporary folder if that is empty.
std::unique_ptr<BlockSource> upright(std::unique_ptr<BlockSource> source, int exif_orientation,
                                     const std::filesystem::path& spool_folder);

/// A layout of blocks through which planes of one size can all be read, however each is stored.
class CommonLayout {
 public:
  void add(const Header& plane);

  /// Presents one of the added planes in the common layout, without its mask. If the planes have
  /// different grids, each is copied to a file in `spool_folder` when it is first read.
  std::shared_ptr<const BlockSource> apply(std::shared_ptr<const BlockSource> plane,
                                           const std::filesystem::path& spool_folder) const;

 private:
  std::optional<BlockLayout> layout_;
  bool is_regridded_ = false;
  std::int64_t regridding_bytes_ = 0;
};

}  // namespace millrace::formats
