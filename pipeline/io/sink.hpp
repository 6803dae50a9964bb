#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "core/blocks.hpp"
#include "core/error.hpp"
#include "core/image_info.hpp"
#include "core/output_format.hpp"
#include "core/packed_tiles.hpp"
#include "core/pixel_view.hpp"

namespace millrace::io {

/// Stores blocks in one Sink, for one thread at a time. It holds at most
/// BlockLayout::worker_bytes, and must not outlive its Sink.
class BlockWriter {
 public:
  virtual ~BlockWriter() = default;

  /// Prepares a block. `pixels` covers Grid::rect(index), is not changed, and stays valid until
  /// write() returns.
  virtual void encode(std::int64_t index, const PixelView& pixels) = 0;
  /// The same, for a layout that takes deflated tiles. `tile` lies in `packed`, which stays valid
  /// until write() returns.
  virtual void adopt(std::int64_t /*index*/, const PackedTile& /*tile*/,
                     const std::byte* /*packed*/) {
    ensure(false, "the sink takes deflated tiles");
  }
  /// Puts the block that was prepared in the file.
  virtual void write() = 0;
};

/// An image being written. Until publish() it has no name, and destroying it leaves nothing.
/// Each block is written once: in any order, or top to bottom if the layout is sequential.
class Sink {
 public:
  virtual ~Sink() = default;

  /// Thread-safe. A sequential sink has one writer at a time, and a new one goes on where the
  /// last one stopped.
  virtual std::unique_ptr<BlockWriter> writer() = 0;

  /// Checks that every block is there, completes the file and flushes it if the format says so.
  virtual void finish() = 0;
  /// Gives the finished file its name, replacing an older one in a single step.
  virtual void publish() = 0;
};

/// The blocks that create_sink's Sink will take. It changes no file. Throws ErrorKind::job if the
/// extension is unknown, or its format cannot hold the image or meet `format`.
BlockLayout sink_layout(const std::filesystem::path& path, const ImageInfo& info,
                        const OutputFormat& format);

/// Makes missing folders. Throws ErrorKind::file, naming `path`; so does every later call.
std::unique_ptr<Sink> create_sink(const std::filesystem::path& path, const ImageInfo& info,
                                  const OutputFormat& format);

}  // namespace millrace::io
