#include "formats/tiff/libtiff_encoder.hpp"

#include <tiffio.h>

#include <algorithm>
#include <memory>

#include "core/error.hpp"
#include "core/units.hpp"

namespace millrace::formats::tiff {
namespace {

constexpr std::int64_t libtiff_buffer_bytes = 64 * kib;

/// A TIFF of one strip that is never completed. Only the strip is kept.
class StripCatcher {
 public:
  explicit StripCatcher(std::span<std::byte> room) : room_(room) {
    const auto on_read = [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; };
    const auto on_close = [](thandle_t) { return 0; };
    const auto on_size = [](thandle_t self) { return static_cast<StripCatcher*>(self)->end_; };
    const auto on_seek = [](thandle_t self, toff_t offset, int whence) {
      return whence == SEEK_END ? static_cast<StripCatcher*>(self)->end_ : offset;
    };
    handle_.reset(TIFFClientOpen("strip", "w", this, on_read, on_write, on_seek, on_close, on_size,
                                 nullptr, nullptr));
    ensure(handle_ != nullptr, "libtiff starts a file");
  }
  StripCatcher(const StripCatcher&) = delete;
  StripCatcher& operator=(const StripCatcher&) = delete;

  template <typename... Values>
  void set(std::uint32_t tag, Values... values) {
    ensure(TIFFSetField(handle_.get(), tag, values...) == 1, "libtiff takes the tag");
  }

  std::int64_t encode(std::span<std::byte> rows) {
    is_catching_ = true;
    const bool is_done = TIFFWriteBufferSetup(handle_.get(), nullptr, libtiff_buffer_bytes) == 1 &&
                         TIFFWriteEncodedStrip(handle_.get(), 0, rows.data(), std::ssize(rows)) > 0;
    is_catching_ = false;
    ensure(is_done, "libtiff encodes a strip within the worst case");
    return caught_bytes_;
  }

 private:
  static tmsize_t on_write(thandle_t catcher, void* data, tmsize_t bytes) {
    StripCatcher& self = *static_cast<StripCatcher*>(catcher);
    if (self.is_catching_) {
      if (self.caught_bytes_ + bytes > std::ssize(self.room_)) {
        return -1;
      }
      std::copy_n(static_cast<const std::byte*>(data), bytes, &self.room_[self.caught_bytes_]);
      self.caught_bytes_ += bytes;
    }
    self.end_ += bytes;
    return bytes;
  }

  std::span<std::byte> room_;
  std::int64_t caught_bytes_ = 0;
  toff_t end_ = 0;
  bool is_catching_ = false;
  std::unique_ptr<TIFF, void (*)(TIFF*)> handle_{nullptr, TIFFClose};
};

}  // namespace

std::int64_t encode_with_libtiff(const Coding& coding, std::span<std::byte> rows,
                                 std::span<std::byte> room) {
  const auto height = static_cast<std::uint32_t>(std::ssize(rows) / coding.rows().bytes());
  StripCatcher strip(room);
  strip.set(TIFFTAG_IMAGEWIDTH, static_cast<std::uint32_t>(coding.segment.width));
  strip.set(TIFFTAG_IMAGELENGTH, height);
  strip.set(TIFFTAG_ROWSPERSTRIP, height);
  strip.set(TIFFTAG_SAMPLESPERPIXEL, coding.bands);
  strip.set(TIFFTAG_BITSPERSAMPLE, coding.is_bilevel ? 1 : 8);
  strip.set(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
  // Only YCbCr changes the samples, so every other colour is coded as so many grey bands.
  strip.set(TIFFTAG_PHOTOMETRIC, coding.is_ycbcr ? PHOTOMETRIC_YCBCR : PHOTOMETRIC_MINISBLACK);
  strip.set(TIFFTAG_COMPRESSION, coding.is_bilevel ? COMPRESSION_CCITTFAX4 : COMPRESSION_JPEG);
  if (!coding.is_bilevel) {
    strip.set(TIFFTAG_JPEGQUALITY, coding.level);
    strip.set(TIFFTAG_JPEGTABLESMODE, 0);
  }
  if (coding.is_ycbcr) {
    strip.set(TIFFTAG_YCBCRSUBSAMPLING, coding.subsampling(), coding.subsampling());
    strip.set(TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
  }
  return strip.encode(rows);
}

std::int64_t libtiff_encoder_bytes(const Coding& coding) {
  // Two lists of runs for G4. JPEG keeps every coefficient while it fits its Huffman tables.
  const std::int64_t codec_bytes = coding.is_bilevel
                                       ? 16 * coding.segment.width
                                       : 2 * coding.segment_bytes() + 64 * coding.rows().bytes();
  return libtiff_buffer_bytes + 256 * kib + codec_bytes;
}

}  // namespace millrace::formats::tiff
