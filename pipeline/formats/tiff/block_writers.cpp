#include "formats/tiff/block_writers.hpp"

#include <tiffio.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <optional>
#include <utility>

#include "core/error.hpp"
#include "core/pixel_view.hpp"
#include "core/units.hpp"
#include "formats/jpeg/encoder.hpp"
#include "storage/file.hpp"

namespace millrace::formats::tiff {
namespace {

constexpr std::int64_t libtiff_buffer_bytes = 64 * kib;

/// Makes libtiff write a TIFF of one strip, and keeps only the strip's bytes.
class LibtiffStripEncoder {
 public:
  explicit LibtiffStripEncoder(std::span<std::byte> out) : out_(out) {
    const auto on_read = [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; };
    const auto on_close = [](thandle_t) { return 0; };
    const auto on_size = [](thandle_t self) {
      return static_cast<LibtiffStripEncoder*>(self)->end_;
    };
    const auto on_seek = [](thandle_t self, toff_t offset, int whence) {
      return whence == SEEK_END ? static_cast<LibtiffStripEncoder*>(self)->end_ : offset;
    };
    handle_.reset(TIFFClientOpen("strip", "w", this, on_read, on_write, on_seek, on_close, on_size,
                                 nullptr, nullptr));
    ensure(handle_ != nullptr, "libtiff starts a file");
  }
  LibtiffStripEncoder(const LibtiffStripEncoder&) = delete;
  LibtiffStripEncoder& operator=(const LibtiffStripEncoder&) = delete;

  template <typename... Values>
  void set(std::uint32_t tag, Values... values) {
    ensure(TIFFSetField(handle_.get(), tag, values...) == 1, "libtiff takes the tag");
  }

  std::int64_t encode(std::span<std::byte> rows) {
    is_in_strip_ = true;
    const bool is_done = TIFFWriteBufferSetup(handle_.get(), nullptr, libtiff_buffer_bytes) == 1 &&
                         TIFFWriteEncodedStrip(handle_.get(), 0, rows.data(), std::ssize(rows)) > 0;
    is_in_strip_ = false;
    ensure(is_done, "libtiff encodes a strip within the worst case");
    return stream_bytes_;
  }

 private:
  static tmsize_t on_write(thandle_t encoder, void* data, tmsize_t bytes) {
    LibtiffStripEncoder& self = *static_cast<LibtiffStripEncoder*>(encoder);
    if (self.is_in_strip_) {
      if (self.stream_bytes_ + bytes > std::ssize(self.out_)) {
        return -1;
      }
      std::copy_n(static_cast<const std::byte*>(data), bytes, &self.out_[self.stream_bytes_]);
      self.stream_bytes_ += bytes;
    }
    self.end_ += bytes;
    return bytes;
  }

  std::span<std::byte> out_;
  std::int64_t stream_bytes_ = 0;
  toff_t end_ = 0;
  bool is_in_strip_ = false;
  std::unique_ptr<TIFF, void (*)(TIFF*)> handle_{nullptr, TIFFClose};
};

/// Encodes the rows of one G4 segment, and returns the stream's length. libtiff may change `rows`.
/// `out` has Coding::worst_bytes.
std::int64_t encode_g4(const Coding& coding, std::span<std::byte> rows, std::span<std::byte> out) {
  const auto height = static_cast<std::uint32_t>(std::ssize(rows) / coding.rows().bytes());
  LibtiffStripEncoder strip(out);
  strip.set(TIFFTAG_IMAGEWIDTH, static_cast<std::uint32_t>(coding.segment.width));
  strip.set(TIFFTAG_IMAGELENGTH, height);
  strip.set(TIFFTAG_ROWSPERSTRIP, height);
  strip.set(TIFFTAG_SAMPLESPERPIXEL, 1);
  strip.set(TIFFTAG_BITSPERSAMPLE, 1);
  strip.set(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
  strip.set(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
  strip.set(TIFFTAG_COMPRESSION, COMPRESSION_CCITTFAX4);
  return strip.encode(rows);
}

/// The most memory that libtiff holds while it encodes a G4 segment. That includes two lists of
/// runs.
std::int64_t g4_encoder_bytes(const Coding& coding) {
  return libtiff_buffer_bytes + 256 * kib + 16 * coding.segment.width;
}

/// Turns pixels into the stream of a tile or a strip. A stream is valid until the next call.
class SegmentEncoder {
 public:
  /// Errors about pixels that the codec cannot hold name `file`. Both arguments must outlive this
  /// object.
  SegmentEncoder(const Coding& coding, const storage::File& file);

  /// Encodes as many bands of `pixels` as the coding has, from `first_band` on.
  std::span<const std::byte> encode(const PixelView& pixels, int first_band);
  /// Makes a stream of a tile that a device has packed.
  std::span<const std::byte> complete(const PackedTile& tile, std::byte* packed);

 private:
  /// Compresses whole rows to which the predictor has already been applied.
  std::span<const std::byte> compress(std::span<std::byte> data);
  const std::byte* whole_row(const PixelView& pixels, std::int64_t row, int first_band);
  void pack_bits(const PixelView& pixels, std::int64_t row, int band);
  void pad_row(std::int64_t used_bytes);

  const Coding& coding_;
  const storage::File& file_;
  RowCoder rows_;
  std::unique_ptr<Encoder> encoder_;
  std::optional<jpeg::Encoder> jpeg_;
  std::vector<std::byte> row_;
  std::vector<std::byte> data_;
  std::vector<std::byte> out_;
};

SegmentEncoder::SegmentEncoder(const Coding& coding, const storage::File& file)
    : coding_(coding),
      file_(file),
      rows_(coding.rows()),
      encoder_(coding.encoding() ? coding.encoding()->make(coding.level) : nullptr),
      row_(coding.rows().bytes()) {
  if (const std::optional<JpegSettings> settings = coding.jpeg()) {
    jpeg_.emplace(*settings, coding.segment, coding.bands);
  }
}

std::span<const std::byte> SegmentEncoder::encode(const PixelView& pixels, int first_band) {
  const std::int64_t row_bytes = std::ssize(row_);
  const std::int64_t stored_rows = coding_.stored_rows(pixels.rect);
  data_.resize(coding_.segment_bytes());
  const std::span<std::byte> data = std::span(data_).first(stored_rows * row_bytes);

  // Rows below the image are zeros under every predictor. A JPEG repeats the last row instead,
  // since an edge would ring into the image.
  const std::int64_t rows =
      coding_.compression == Compression::jpeg ? stored_rows : pixels.rect.height;
  for (std::int64_t row = 0; row < rows; ++row) {
    rows_.encode(whole_row(pixels, std::min(row, pixels.rect.height - 1), first_band),
                 &data[row * row_bytes]);
  }
  std::ranges::fill(data.subspan(rows * row_bytes), std::byte{0});
  return compress(data);
}

std::span<const std::byte> SegmentEncoder::complete(const PackedTile& tile, std::byte* packed) {
  const std::span bytes(packed + tile.offset, tile.bytes);
  if (tile.for_host) {
    return compress(bytes);
  }
  return jpeg_ ? jpeg_->complete(bytes) : bytes;
}

std::span<const std::byte> SegmentEncoder::compress(std::span<std::byte> data) {
  if (coding_.compression == Compression::none) {
    return data;
  }
  if (jpeg_) {
    const Size size{coding_.segment.width, std::ssize(data) / std::ssize(row_)};
    return jpeg_->encode(PixelView::tight(data.data(), Rect::of(size), coding_.bands));
  }
  out_.resize(coding_.worst_bytes());
  return std::span(out_).first(encoder_ ? encoder_->encode(data, out_)
                                        : encode_g4(coding_, data, out_));
}

/// Returns one row with only the segment's bands, padded to the segment's width.
const std::byte* SegmentEncoder::whole_row(const PixelView& pixels, std::int64_t row,
                                           int first_band) {
  const std::int64_t sample_bytes = traits(coding_.type).bytes;
  const std::int64_t pixel_bytes = coding_.bands * sample_bytes;
  if (coding_.is_bilevel) {
    pack_bits(pixels, row, first_band);
    return row_.data();
  }
  if (pixels.pixel_bytes != pixel_bytes) {
    const std::byte* first = pixels.row(row) + first_band * sample_bytes;
    for (std::int64_t column = 0; column < pixels.rect.width; ++column) {
      std::copy_n(first + column * pixels.pixel_bytes, pixel_bytes, &row_[column * pixel_bytes]);
    }
  } else if (pixels.rect.width < coding_.segment.width) {
    std::memcpy(row_.data(), pixels.row(row), pixels.row_bytes());
  } else {
    return pixels.row(row);
  }
  pad_row(pixels.rect.width * pixel_bytes);
  return row_.data();
}

void SegmentEncoder::pack_bits(const PixelView& pixels, std::int64_t row, int band) {
  std::ranges::fill(row_, std::byte{0});
  for (std::int64_t column = 0; column < pixels.rect.width; ++column) {
    const std::byte sample = pixels.row(row)[column * pixels.pixel_bytes + band];
    const bool is_set = sample != std::byte{0};
    if (is_set && sample != std::byte{coding_.set_bit} && coding_.compression == Compression::g4) {
      file_.fail(
          "compression g4 holds only 0 and {}, but the pixel at {},{} is {}; threshold the image "
          "first, as with 'expr: where(v > 127, 255, 0)' and type: uint8",
          coding_.set_bit, pixels.rect.x + column, pixels.rect.y + row,
          std::to_integer<int>(sample));
    }
    row_[column / 8] |= is_set ? std::byte{0x80} >> (column % 8) : std::byte{0};
  }
}

void SegmentEncoder::pad_row(std::int64_t used_bytes) {
  const bool repeats = coding_.compression == Compression::jpeg;
  for (std::int64_t at = used_bytes; at < std::ssize(row_); ++at) {
    row_[at] = repeats ? row_[at - coding_.bands] : std::byte{0};
  }
}

class EncodingWriter final : public BlockWriter {
 public:
  EncodingWriter(const PlanePlan& plan, Layer layer, const storage::File& file, SegmentStore store)
      : grid_(plan.grid(layer)),
        channels_(plan.channels_of(layer)),
        store_(std::move(store)),
        encoder_(plan.coding(layer), file) {}

  /// The encoder holds one stream at a time, so all channels but the first are stored without
  /// waiting for write().
  void encode(std::int64_t index, const PixelView& pixels) override {
    ensure(pixels.rect == grid_.rect(index), "the pixels cover their block");
    index_ = index;
    for (int channel = 1; channel < channels_; ++channel) {
      store_(channel, index, encoder_.encode(pixels, channel));
    }
    stream_ = encoder_.encode(pixels, 0);
  }

  void adopt(std::int64_t index, std::span<const PackedTile> streams, std::byte* packed) override {
    index_ = index;
    stream_ = encoder_.complete(streams.front(), packed);
  }

  void write() override { store_(0, index_, stream_); }

 private:
  Grid grid_;
  int channels_;
  SegmentStore store_;
  SegmentEncoder encoder_;
  std::int64_t index_ = 0;
  std::span<const std::byte> stream_;
};

}  // namespace

std::unique_ptr<BlockWriter> encoding_writer(const PlanePlan& plan, Layer layer,
                                             const storage::File& file, SegmentStore store) {
  return std::make_unique<EncodingWriter>(plan, layer, file, std::move(store));
}

std::int64_t encoding_writer_bytes(const Coding& coding) {
  const std::int64_t bytes =
      RowCoder::scratch_bytes(coding.rows()) + coding.rows().bytes() + coding.segment_bytes();
  if (coding.compression == Compression::none) {
    return bytes;
  }
  if (const std::optional<JpegSettings> settings = coding.jpeg()) {
    return bytes + jpeg::Encoder::memory_bytes(*settings, coding.segment, coding.bands);
  }
  const Encoding* encoding = coding.encoding();
  return bytes + coding.worst_bytes() +
         (encoding ? encoding->state_bytes(coding.level, coding.segment_bytes())
                   : g4_encoder_bytes(coding));
}

}  // namespace millrace::formats::tiff
