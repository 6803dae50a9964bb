#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/blocks.hpp"
#include "core/image_info.hpp"
#include "core/read_options.hpp"

namespace millrace::formats {

/// Decodes the blocks of one BlockSource, for one thread at a time. It holds at most
/// BlockLayout::worker_bytes, and must not outlive its BlockSource.
class BlockReader {
 public:
  virtual ~BlockReader() = default;

  /// Fills `pixels`, which has room for a whole block: interleaved samples of the image's type,
  /// in rows of the grid's block width. What lies outside the image may be left as it was.
  /// The reader of a sequential source takes rising indices only, and may skip some.
  virtual void read(std::int64_t index, std::span<std::byte> pixels) = 0;
};

/// What the header of a file says.
struct Header {
  ImageInfo info;
  BlockLayout layout;
  std::string format;       ///< "TIFF", "BigTIFF", "PNG" and so on.
  std::string compression;  ///< Empty where the format has no choice of it.
  /// What the file holds that no output will: "georeferencing".
  std::vector<std::string> unread_metadata;
  std::vector<Size> levels;  ///< Those that `level` can choose, from 0. Empty if there is only one.

  std::int64_t block_bytes() const { return layout.grid.block.area() * info.pixel_bytes(); }
};

/// One open plane. Opening it decodes nothing and takes no memory for pixels.
class BlockSource {
 public:
  virtual ~BlockSource() = default;

  virtual const Header& header() const = 0;

  /// Thread-safe. Readers work side by side; a sequential source's each start at the top.
  virtual std::unique_ptr<BlockReader> reader() const = 0;

  /// If the header says `masked`: one uint8 band of the same size, which is 0 at nodata. It may
  /// outlive this source.
  virtual std::unique_ptr<BlockSource> open_mask() const { return nullptr; }
};

/// An open file and its planes, for one thread at a time.
class Dataset {
 public:
  virtual ~Dataset() = default;

  virtual const Planes& planes() const = 0;
  /// `page` is below Planes::count. A plane costs the same to open wherever it is in the file, may
  /// be opened again, and may outlive this object.
  virtual std::unique_ptr<BlockSource> open_plane(std::int64_t page) = 0;
};

/// Knows the format by the file's content. Throws ErrorKind::file, naming the file, for one that
/// is missing, damaged, past a limit or not understood; so does every later call.
std::unique_ptr<Dataset> open_image(const std::filesystem::path& path,
                                    const ReadOptions& options = {});

}  // namespace millrace::formats
