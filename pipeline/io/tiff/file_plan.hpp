#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "core/blocks.hpp"
#include "core/image_info.hpp"
#include "core/output_format.hpp"
#include "io/tiff/codec.hpp"
#include "io/tiff/predictor.hpp"

namespace millrace::io::tiff {

/// All that is decided about a TIFF before it is written.
struct FilePlan {
  ImageInfo info;
  bool tiled = true;
  Grid grid;
  RowFormat rows;
  const Encoding* encoding = nullptr;  ///< Null for uncompressed pixels.
  int level = 0;
  bool big = false;

  std::int64_t block_bytes() const { return grid.block.height * rows.bytes(); }
  /// A block's bytes before compression. Tiles are padded to their full size, and strips are not.
  std::int64_t data_bytes(std::int64_t index) const {
    return tiled ? block_bytes() : grid.rect(index).height * rows.bytes();
  }
};

/// Throws ErrorKind::job, naming `path`, for a `format` that a TIFF cannot meet.
FilePlan plan_file(const std::filesystem::path& path, const ImageInfo& info,
                   const OutputFormat& format);

/// All of the file that comes before the pixels, given where each block lies.
std::vector<std::byte> file_start(const FilePlan& plan, std::span<const std::int64_t> offsets,
                                  std::span<const std::int64_t> lengths);

}  // namespace millrace::io::tiff
