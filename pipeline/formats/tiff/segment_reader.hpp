#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "formats/tiff/storage.hpp"

namespace millrace::formats::tiff {

/// Some stored rows of a segment that is not absent, and where they should go.
struct SegmentPiece {
  std::int64_t segment = 0;
  Extent extent;
  std::int64_t first_row = 0;
  std::int64_t rows = 0;
  /// For the whole segment, unless it is uncompressed or streamed.
  std::span<std::byte> room;
};

/// Undoes the compression of one SegmentStorage, which must outlive it. Every wanted byte is
/// written, or it throws.
class SegmentReader {
 public:
  virtual ~SegmentReader() = default;

  virtual void read(std::span<const SegmentPiece> pieces) = 0;
};

/// `whole` decodes a segment in one step. `streamed` takes the pieces of one layer, going down.
enum class Pace { whole, streamed };

bool can_stream(const SegmentStorage& storage);

/// `stream` is scratch memory, which a thread's readers share.
std::unique_ptr<SegmentReader> make_segment_reader(const SegmentStorage& storage, Pace pace,
                                                   std::vector<std::byte>& stream);
/// How large a reader makes `stream`.
std::int64_t shared_stream_bytes(const SegmentStorage& storage, Pace pace);
/// What a reader holds beside that.
std::int64_t segment_reader_bytes(const SegmentStorage& storage, Pace pace);

// The codecs that only libtiff has. It undoes their predictors and byte order too.

/// An old-style JPEG's subsampling as its stream states it, which is often not what the tag says.
Size old_jpeg_subsampling(const SegmentStorage& storage);

bool libtiff_can_stream(const SegmentStorage& storage);
std::int64_t libtiff_reader_bytes(const SegmentStorage& storage, Pace pace);
std::unique_ptr<SegmentReader> make_libtiff_reader(const SegmentStorage& storage, Pace pace);

}  // namespace millrace::formats::tiff
