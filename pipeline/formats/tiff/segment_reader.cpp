#include "formats/tiff/segment_reader.hpp"

#include <tiffio.h>

#include <algorithm>
#include <array>

namespace millrace::formats::tiff {
namespace {

constexpr std::int64_t feed_piece_bytes = 64 * kib;

void read_stored(const SegmentStorage& storage, std::int64_t offset, std::span<std::byte> bytes) {
  storage.tiff.file().read(offset, bytes);
  if (storage.bits_reversed) {
    TIFFReverseBits(reinterpret_cast<std::uint8_t*>(bytes.data()), std::ssize(bytes));
  }
}

void check_decoded(const SegmentStorage& storage, std::int64_t segment, const Decoded& decoded,
                   std::int64_t needed_bytes) {
  if (decoded.fault == Decoded::Fault::corrupt) {
    storage.fail_segment(segment, "is corrupt");
  }
  if (decoded.fault == Decoded::Fault::overlong) {
    storage.fail_segment(segment, "holds too many pixels");
  }
  if (decoded.bytes < needed_bytes) {
    storage.fail_segment(segment, "holds too few pixels");
  }
}

class UncompressedReader final : public SegmentReader {
 public:
  explicit UncompressedReader(const SegmentStorage& storage) : storage_(storage) {}

  /// Strips that follow each other in the file are fetched together.
  void read(std::span<const SegmentPiece> pieces) override {
    const std::int64_t row_bytes = storage_.row_bytes();
    std::int64_t pending_offset = 0;
    std::span<std::byte> pending;
    for (const SegmentPiece& piece : pieces) {
      const std::int64_t offset = piece.extent.offset + piece.first_row * row_bytes;
      if (offset != pending_offset + std::ssize(pending) ||
          piece.out.data() != pending.data() + pending.size()) {
        read_stored(storage_, pending_offset, pending);
        pending_offset = offset;
        pending = piece.out.first(0);
      }
      pending = {pending.data(), pending.size() + piece.rows * row_bytes};
    }
    read_stored(storage_, pending_offset, pending);
  }

 private:
  const SegmentStorage& storage_;
};

class WholeSegmentReader final : public SegmentReader {
 public:
  WholeSegmentReader(const SegmentStorage& storage, std::vector<std::byte>& stream)
      : storage_(storage), decoder_(storage.decoding->make()), stream_(stream) {}

  void read(std::span<const SegmentPiece> pieces) override {
    for (const SegmentPiece& piece : pieces) {
      if (piece.extent.bytes > std::ssize(stream_)) {
        storage_.fail_segment(piece.segment, "has grown since the file was opened");
      }
      const std::span<std::byte> stream = std::span(stream_).first(piece.extent.bytes);
      read_stored(storage_, piece.extent.offset, stream);
      check_decoded(storage_, piece.segment, decoder_->decode(stream, piece.out),
                    piece.rows * storage_.row_bytes());
    }
  }

 private:
  const SegmentStorage& storage_;
  std::unique_ptr<Decoder> decoder_;
  std::vector<std::byte>& stream_;
};

class ExtentFeed final : public Feed {
 public:
  explicit ExtentFeed(const SegmentStorage& storage)
      : storage_(storage), buffer_(std::min(feed_piece_bytes, storage.longest_stream_bytes)) {}

  void start(const Extent& extent) { rest_ = extent; }

  std::span<const std::byte> next() override {
    const std::int64_t bytes = std::min(rest_.bytes, std::ssize(buffer_));
    const std::span<std::byte> piece = std::span(buffer_).first(bytes);
    read_stored(storage_, rest_.offset, piece);
    rest_ = {rest_.offset + bytes, rest_.bytes - bytes};
    return piece;
  }

  bool is_exhausted() const override { return rest_.bytes == 0; }

 private:
  const SegmentStorage& storage_;
  std::vector<std::byte> buffer_;
  Extent rest_;
};

class StreamedSegmentReader final : public SegmentReader {
 public:
  explicit StreamedSegmentReader(const SegmentStorage& storage)
      : storage_(storage), feed_(storage) {}

  void read(std::span<const SegmentPiece> pieces) override {
    for (const SegmentPiece& piece : pieces) {
      if (piece.segment != segment_) {
        start(piece);
      }
      ensure(piece.first_row >= next_row_, "a streamed strip is read from the top");
      while (next_row_ < piece.first_row) {
        decode_rows(std::min(piece.rows, piece.first_row - next_row_), piece.out);
      }
      decode_rows(piece.rows, piece.out);
      const Grid& grid = storage_.segments;
      if (next_row_ == storage_.packing.stored_rows(grid.rect(segment_ % grid.count()).height)) {
        finish();
      }
    }
  }

 private:
  void start(const SegmentPiece& piece) {
    decoder_.reset();
    feed_.start(piece.extent);
    decoder_ = storage_.decoding->make_stream(feed_);
    segment_ = piece.segment;
    next_row_ = 0;
  }

  void decode_rows(std::int64_t rows, std::span<std::byte> out) {
    const std::int64_t bytes = rows * storage_.row_bytes();
    check_decoded(storage_, segment_, decoder_->decode(out.first(bytes)), bytes);
    next_row_ += rows;
  }

  /// The last segment may be padded to the height of the others.
  void finish() {
    std::array<std::byte, 4 * kib> padding{};
    for (std::int64_t left = storage_.segment_bytes() - next_row_ * storage_.row_bytes();
         left > 0;) {
      const Decoded decoded =
          decoder_->decode(std::span(padding).first(std::min(left, std::ssize(padding))));
      check_decoded(storage_, segment_, decoded, 0);
      left = decoded.bytes > 0 ? left - decoded.bytes : 0;
    }
    check_decoded(storage_, segment_, {.fault = decoder_->finish()}, 0);
  }

  const SegmentStorage& storage_;
  ExtentFeed feed_;
  std::unique_ptr<StreamDecoder> decoder_;
  std::int64_t segment_ = -1;
  std::int64_t next_row_ = 0;
};

std::int64_t largest_window_bytes(const SegmentStorage& storage) {
  std::int64_t largest = 0;
  for (std::int64_t segment = 0; segment < storage.segment_count(); ++segment) {
    if (const Extent extent = storage.extents(segment, 1).front(); extent.bytes > 0) {
      std::string start(std::min<std::int64_t>(extent.bytes, 8), '\0');
      read_stored(storage, extent.offset, std::as_writable_bytes(std::span(start)));
      largest = std::max(largest, storage.decoding->window_bytes(start));
    }
  }
  return std::min(largest, storage.segment_bytes());
}

}  // namespace

bool can_stream(const SegmentStorage& storage) {
  return !storage.needs_libtiff() || libtiff_can_stream(storage);
}

std::unique_ptr<SegmentReader> make_segment_reader(const SegmentStorage& storage, DecodeMode mode,
                                                   std::vector<std::byte>& stream) {
  if (!storage.is_compressed()) {
    return std::make_unique<UncompressedReader>(storage);
  }
  if (storage.needs_libtiff()) {
    return make_libtiff_reader(storage, mode);
  }
  if (mode == DecodeMode::streamed) {
    return std::make_unique<StreamedSegmentReader>(storage);
  }
  return std::make_unique<WholeSegmentReader>(storage, stream);
}

std::int64_t shared_stream_bytes(const SegmentStorage& storage, DecodeMode mode) {
  return storage.decoding != nullptr && mode == DecodeMode::whole ? storage.longest_stream_bytes
                                                                  : 0;
}

std::int64_t segment_reader_bytes(const SegmentStorage& storage, DecodeMode mode) {
  if (!storage.is_compressed()) {
    return 0;
  }
  if (storage.needs_libtiff()) {
    return libtiff_reader_bytes(storage, mode);
  }
  return storage.decoding->state_bytes +
         (mode == DecodeMode::streamed ? feed_piece_bytes + largest_window_bytes(storage) : 0);
}

}  // namespace millrace::formats::tiff
