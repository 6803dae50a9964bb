#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "formats/tiff/storage.hpp"

namespace millrace::formats::tiff {

/// A request for some stored rows of a segment that is present in the file.
struct SegmentPiece {
  std::int64_t segment = 0;
  Extent extent;
  std::int64_t first_row = 0;
  std::int64_t rows = 0;
  /// Where the rows go. For a compressed segment that is not streamed, it has room for the whole
  /// segment.
  std::span<std::byte> out;
};

/// Decompresses the segments of one SegmentStorage, which must outlive the reader. A read either
/// writes every requested byte or throws.
class SegmentReader {
 public:
  virtual ~SegmentReader() = default;

  virtual void read(std::span<const SegmentPiece> pieces) = 0;

  /// Completes `piece`, which has the segment's extent and rows, with what a device needs to decode
  /// it. Returns false if a device cannot.
  virtual bool describe(StreamPiece& /*piece*/) { return true; }
};

/// `whole` decodes a segment in one call. `streamed` decodes the strips of one band set a few rows
/// at a time, from top to bottom.
enum class DecodeMode { whole, streamed };

bool can_stream(const SegmentStorage& storage);

/// `stream` is a buffer for compressed bytes, which the readers of one thread share.
std::unique_ptr<SegmentReader> make_segment_reader(const SegmentStorage& storage, DecodeMode mode,
                                                   std::vector<std::byte>& stream);
/// The size that the shared `stream` buffer must have.
std::int64_t shared_stream_bytes(const SegmentStorage& storage, DecodeMode mode);
/// The memory that one reader holds, apart from the shared buffer.
std::int64_t segment_reader_bytes(const SegmentStorage& storage, DecodeMode mode);

// The rest is for the codecs that only libtiff has. For those, libtiff also undoes the predictor
// and the byte order.

/// An old-style JPEG's subsampling as its stream states it, which is often not what the tag says.
Size old_jpeg_subsampling(const SegmentStorage& storage);

bool libtiff_can_stream(const SegmentStorage& storage);
std::int64_t libtiff_reader_bytes(const SegmentStorage& storage, DecodeMode mode);
std::unique_ptr<SegmentReader> make_libtiff_reader(const SegmentStorage& storage, DecodeMode mode);

}  // namespace millrace::formats::tiff
