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

namespace millrace::io {

/// Decodes the blocks of one Source, for one thread at a time. It holds at most
/// BlockLayout::worker_bytes, and must not outlive its Source.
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
};

/// An open image. Opening it decodes nothing and takes no memory for pixels.
class Source {
 public:
  virtual ~Source() = default;

  virtual const Header& header() const = 0;

  /// Thread-safe. Readers work side by side; a sequential source's each start at the top.
  virtual std::unique_ptr<BlockReader> reader() const = 0;
};

/// Knows the format by the file's content. Throws ErrorKind::file, naming the file, for one that
/// is missing, damaged, past a limit or not understood; so does every later read.
std::unique_ptr<Source> open_source(const std::filesystem::path& path);

}  // namespace millrace::io
