#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <vector>
#include "core/blocks.hpp"
#include "core/pixel_view.hpp"
#include "formats/dataset.hpp"
#include "storage/file.hpp"
#include "storage/mapped_write.hpp"

namespace millrace::formats {

/// Uncompressed blocks that lie one after the other in a file, each with room for a whole block.
/// Thread-safe.
class RawBlocks {
 public:
  enum class Method {
    system_calls,
    /// Through storage::MappedWrite, for a file on tmpfs.
    mapping,
    /// Through storage::HugePages, for a file on tmpfs. Without huge pages it becomes `mapping`.
    huge_pages,
  };

  static BlockLayout layout(const Grid& grid, std::int64_t pixel_bytes, Method method);

  /// `file` must outlive this object.
  RawBlocks(const storage::File& file, std::int64_t first_offset, const Grid& grid,
            std::int64_t pixel_bytes, Method method = Method::system_calls)
      : file_(file),
        first_offset_(first_offset),
        grid_(grid),
        pixel_bytes_(pixel_bytes),
        method_(method) {}

  std::int64_t offset(std::int64_t index) const {
    return first_offset_ + index * grid_.block.area() * pixel_bytes_;
  }

  /// Gives the file its size. Call it before the first write.
  void make_room(std::int64_t size_bytes);

  /// Writes straight from `pixels`, which cover Grid::rect(index), with zeros to the right of the
  /// image. Rows below the image are not written: they are zeros once the file reaches past them.
  void write(std::int64_t index, const PixelView& pixels) const;

 private:
  const storage::File& file_;
  std::int64_t first_offset_;
  Grid grid_;
  std::int64_t pixel_bytes_;
  Method method_;
  std::unique_ptr<storage::HugePages> huge_pages_;
};

/// A spool is raw blocks in a temporary file that has no name: one pass writes them, later passes
/// read them. Not every block need be written, and the sink is neither finished nor published.
/// Readers and writers hold no memory.
struct Spool {
  std::unique_ptr<BlockSink> sink;
  std::unique_ptr<BlockSource> source;
};

Spool create_spool(const std::filesystem::path& folder, const ImageInfo& info, Size block);

struct SpoolFile;

/// A spool with slots for several planes, each of which may be written again and again.
class PlaneSpool {
 public:
  PlaneSpool(const std::filesystem::path& folder, const ImageInfo& info, Size block,
             std::int64_t slots);

  std::unique_ptr<BlockSink> sink(std::int64_t slot) const;
  /// Each block of the source is that block of all these slots, one after the other.
  std::unique_ptr<BlockSource> source(std::vector<std::int64_t> slots) const;

 private:
  std::shared_ptr<const SpoolFile> file_;
};

}  // namespace millrace::formats
