#include <tiffio.h>
#include <unistd.h>
#include <webp/decode.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>
#include <optional>
#include <regex>
#include <string>
#include <utility>

#include "formats/jpeg/reader.hpp"
#include "formats/jpeg/scan.hpp"
#include "formats/tiff/segment_reader.hpp"

namespace millrace::formats::tiff {
namespace {

std::string libtiff_message(const char* format, va_list values) {
  std::array<char, 256> message{};
  std::vsnprintf(message.data(), message.size(), format, values);
  return message.data();
}

/// Whether a warning means that pixels were lost. The fax and JPEG codecs make up the pixels that
/// they cannot decode, and only warn.
bool tells_of_lost_pixels(std::string_view warning) {
  constexpr std::array<std::string_view, 4> starts{"Premature", "Line length mismatch",
                                                   "Corrupt JPEG data", "Improper JPEG strip"};
  const auto begins = [&](std::string_view start) { return warning.starts_with(start); };
  const auto says = [&](std::string_view words) {
    return warning.find(words) != std::string::npos;
  };
  // Extraneous bytes before the end marker mean that the decoder lost its place. Elsewhere they may
  // be harmless, which only decoding the stream again can tell.
  return std::ranges::any_of(starts, begins) && (!says("extraneous") || says("marker 0xd9"));
}

/// A libtiff handle on one directory, for the sake of its codecs. It prints nothing, and loads the
/// table of tiles or strips only as far as it is needed.
class LibtiffHandle {
 public:
  /// `storage` must outlive the handle. `codec_bytes` is the largest allocation of the codec.
  LibtiffHandle(const SegmentStorage& storage, std::int64_t codec_bytes)
      : file_(storage.tiff.file()), size_bytes_(storage.tiff.size_bytes()) {
    const CodecState<TIFFOpenOptions, TIFFOpenOptionsFree> options(TIFFOpenOptionsAlloc());
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_error, this);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), on_warning, this);
    // No tag is much larger than its file, though libtiff widens 16-bit offsets to 64.
    TIFFOpenOptionsSetMaxSingleMemAlloc(
        options.get(), 4 * static_cast<tmsize_t>(size_bytes_) + 16 * mib + codec_bytes);
    const auto on_write = [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; };
    const auto on_close = [](thandle_t) { return 0; };
    const auto on_size = [](thandle_t self) {
      return static_cast<LibtiffHandle*>(self)->size_bytes_;
    };
    // The mode asks for no memory mapping (m), strips as they are stored (c), tables on demand (O),
    // and no directory yet (h).
    handle_.reset(TIFFClientOpenExt("TIFF", "rmcOh", this, on_read, on_write, on_seek, on_close,
                                    on_size, nullptr, nullptr, options.get()));
    if (!handle_ || TIFFSetSubDirectory(get(), storage.directory_offset) == 0) {
      file_.fail("the TIFF header is damaged: {}", last_error_);
    }
  }
  LibtiffHandle(const LibtiffHandle&) = delete;
  LibtiffHandle& operator=(const LibtiffHandle&) = delete;

  TIFF* get() const { return handle_.get(); }

  /// Returns the latest error, or else the first warning of lost pixels, since the last call.
  std::string take_error() { return std::exchange(last_error_, {}); }
  /// Whether libjpeg has warned since the last call. It reports only a stream's first warning, so
  /// even a harmless one may hide damage.
  bool take_jpeg_warning() { return std::exchange(has_jpeg_warning_, false); }

 private:
  static tmsize_t on_read(thandle_t handle, void* data, tmsize_t bytes) {
    auto& self = *static_cast<LibtiffHandle*>(handle);
    const std::int64_t count =
        self.file_.try_read(static_cast<std::int64_t>(self.position_),
                            {static_cast<std::byte*>(data), static_cast<std::size_t>(bytes)});
    self.position_ += count > 0 ? count : 0;
    return count;
  }

  static toff_t on_seek(thandle_t handle, toff_t offset, int whence) {
    auto& self = *static_cast<LibtiffHandle*>(handle);
    if (whence != SEEK_SET) {
      offset += whence == SEEK_END ? self.size_bytes_ : self.position_;
    }
    return self.position_ = offset;
  }

  static int on_error(TIFF* /*tiff*/, void* handle, const char* /*module*/, const char* format,
                      va_list values) {
    static_cast<LibtiffHandle*>(handle)->last_error_ = libtiff_message(format, values);
    return 1;  // The error counts as handled, so libtiff prints nothing.
  }

  static int on_warning(TIFF* /*tiff*/, void* handle, const char* module, const char* format,
                        va_list values) {
    auto& self = *static_cast<LibtiffHandle*>(handle);
    self.has_jpeg_warning_ =
        self.has_jpeg_warning_ || (module != nullptr && std::string_view(module) == "JPEGLib");
    if (std::string message = libtiff_message(format, values);
        tells_of_lost_pixels(message) && self.last_error_.empty()) {
      self.last_error_ = std::move(message);
    }
    return 1;
  }

  const storage::File& file_;
  std::uint64_t size_bytes_;
  std::uint64_t position_ = 0;
  std::string last_error_;
  bool has_jpeg_warning_ = false;
  std::unique_ptr<TIFF, void (*)(TIFF*)> handle_{nullptr, TIFFClose};
};

bool is_fax_scheme(std::uint16_t scheme) {
  return scheme == COMPRESSION_CCITTRLE || scheme == COMPRESSION_CCITTRLEW ||
         scheme == COMPRESSION_CCITTFAX3 || scheme == COMPRESSION_CCITTFAX4;
}

/// Whether a G4 stream has its end mark, and only padding after it. The mark is twice eleven zeros
/// and a one, and no row's code has so many zeros in a run.
bool ends_at_first_end_mark(std::string_view stream, bool bits_reversed) {
  constexpr int mark_zeros = 11;
  int marks = 0;
  int zeros = 0;
  for (const char byte : stream) {
    for (int bit = 0; bit < 8; ++bit) {
      if ((static_cast<unsigned char>(byte) >> (bits_reversed ? bit : 7 - bit) & 1) == 0) {
        ++zeros;
      } else if (std::exchange(zeros, 0) >= mark_zeros) {
        ++marks;
      } else if (marks > 0) {
        return false;
      }
    }
  }
  return marks >= 2;
}

/// Estimates the codec's memory, which libtiff does not report.
std::int64_t codec_state_bytes(const SegmentStorage& storage, DecodeMode mode) {
  const std::int64_t width_px = storage.segments.block.width;
  if (is_fax_scheme(storage.scheme)) {
    return 16 * width_px;  // The runs of two rows.
  }
  if (storage.scheme == COMPRESSION_LZMA) {
    return std::min(storage.segment_bytes(), 64 * mib);  // The largest preset's dictionary.
  }
  if (mode == DecodeMode::streamed) {
    return 64 * storage.row_bytes();  // libjpeg's rows of blocks.
  }
  // WebP and LERC keep copies of the pixels, and a progressive JPEG its coefficients.
  return 3 * storage.segment_bytes();
}

class LibtiffReader final : public SegmentReader {
 public:
  LibtiffReader(const SegmentStorage& storage, DecodeMode mode) : storage_(storage), mode_(mode) {
    open();
  }

  void read(std::span<const SegmentPiece> pieces) override {
    for (const SegmentPiece& piece : pieces) {
      if (mode_ == DecodeMode::streamed) {
        read_rows(piece);
      } else {
        read_segment(piece);
        if (replaces_shared_tables(piece)) {
          open();
        }
      }
    }
  }

  /// Accepts a JPEG that libtiff would hand to libjpeg with no complaint.
  bool describe(StreamPiece& piece) override {
    const std::optional<jpeg::FoundScan> found =
        jpeg::find_scan(*piece.file, piece.offset, piece.bytes, jpeg_tables());
    if (!found) {
      return false;
    }
    JpegScan scan = found->scan;
    scan.is_ycbcr = storage_.jpeg_ycbcr ? 1 : 0;
    const Size segment = storage_.segments.block;
    const bool has_size = scan.width == segment.width &&
                          scan.height == (storage_.tiled ? segment.height : piece.rows) &&
                          scan.component_count == storage_.packing.bands;
    std::array<std::uint16_t, 2> sampling{1, 1};
    if (storage_.jpeg_ycbcr) {
      TIFFGetFieldDefaulted(libtiff_->get(), TIFFTAG_YCBCRSUBSAMPLING, sampling.data(),
                            &sampling[1]);
    }
    const auto is_sampled_once = [](const JpegComponent& component) {
      return component.across == 1 && component.down == 1;
    };
    if (!has_size || found->stated_sampling != Size{sampling[0], sampling[1]} ||
        !std::ranges::all_of(std::span(scan.components).subspan(1), is_sampled_once)) {
      return false;
    }
    piece.bytes -= found->data_offset - piece.offset;
    piece.offset = found->data_offset;
    piece.jpeg = std::make_shared<const JpegScan>(scan);
    return true;
  }

 private:
  void open() {
    libtiff_.reset();
    libtiff_ = std::make_unique<LibtiffHandle>(storage_, codec_state_bytes(storage_, mode_));
    if (storage_.is_mislabelled_jpeg) {
      const Size subsampling = storage_.jpeg_ycbcr.value_or(Size{1, 1});
      TIFFSetField(libtiff_->get(), TIFFTAG_PHOTOMETRIC,
                   storage_.jpeg_ycbcr ? PHOTOMETRIC_YCBCR : PHOTOMETRIC_RGB);
      TIFFSetField(libtiff_->get(), TIFFTAG_YCBCRSUBSAMPLING, static_cast<int>(subsampling.width),
                   static_cast<int>(subsampling.height));
    }
    if (storage_.jpeg_ycbcr) {
      TIFFSetField(libtiff_->get(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    }
    const auto size_of = storage_.tiled ? TIFFTileSize : TIFFStripSize;
    if (size_of(libtiff_->get()) != storage_.segment_bytes()) {
      storage_.fail_segment(0, "is not of the size that the header states");
    }
    libtiff_->take_error();
    libtiff_->take_jpeg_warning();
  }

  /// Whether a JPEG segment has a kind of table that the file's shared tables have too. libtiff
  /// would then use the segment's for whichever segments it decodes next.
  bool replaces_shared_tables(const SegmentPiece& piece) const {
    if (storage_.scheme != COMPRESSION_JPEG || jpeg_tables().empty()) {
      return false;
    }
    const std::string_view shared(reinterpret_cast<const char*>(jpeg_tables().data()),
                                  jpeg_tables().size());
    const std::string start = storage_.tiff.file().peek(piece.extent.offset, 2 * kib);
    const std::string_view headers = std::string_view(start).substr(0, start.find("\xFF\xDA"));
    return std::ranges::any_of(std::array{"\xFF\xDB", "\xFF\xC4"}, [&](const char* marker) {
      return headers.find(marker) != std::string::npos && shared.find(marker) != std::string::npos;
    });
  }

  std::span<const unsigned char> jpeg_tables() const {
    std::uint32_t bytes = 0;
    const unsigned char* tables = nullptr;
    TIFFGetField(libtiff_->get(), TIFFTAG_JPEGTABLES, &bytes, &tables);
    return {tables, bytes};
  }

  /// A codec may stop early and report nothing. To detect that, the last row is filled with a
  /// marker byte before decoding. Real pixels may equal one marker, but not both.
  void read_segment(const SegmentPiece& piece) {
    if (storage_.scheme == COMPRESSION_WEBP) {
      check_webp_size(piece);
    }
    const std::int64_t row_bytes = storage_.row_bytes();
    const auto last_row = piece.out.subspan((piece.rows - 1) * row_bytes, row_bytes);
    const auto decode = storage_.tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
    for (const std::byte mark : std::array{std::byte{0xA5}, std::byte{0x5A}}) {
      std::ranges::fill(last_row, mark);
      const tmsize_t bytes = decode(libtiff_->get(), static_cast<std::uint32_t>(piece.segment),
                                    piece.out.data(), std::ssize(piece.out));
      const std::string error = take_error(piece);
      if (const std::optional<std::int64_t> rows = rows_before_end_mark(piece, error)) {
        std::ranges::fill(piece.out.subspan(std::min(*rows, piece.rows) * row_bytes), std::byte{0});
        return;
      }
      check(piece, bytes >= piece.rows * row_bytes, error);
      if (std::ranges::any_of(last_row, [&](std::byte byte) { return byte != mark; })) {
        return;
      }
    }
    storage_.fail_segment(piece.segment, "holds too few pixels");
  }

  /// Refuses a WebP stream that is smaller than its segment, which libtiff 4.5 would pad with
  /// whatever its buffer held.
  void check_webp_size(const SegmentPiece& piece) const {
    const std::string start = storage_.tiff.file().peek(piece.extent.offset, 64);
    int width_px = 0;
    int height_px = 0;
    if (WebPGetInfo(reinterpret_cast<const std::uint8_t*>(start.data()), start.size(), &width_px,
                    &height_px) == 0) {
      storage_.fail_segment(piece.segment, "is corrupt");
    }
    if (width_px != storage_.segments.block.width || height_px < piece.rows) {
      storage_.fail_segment(piece.segment, "is not of the size that the header states");
    }
  }

  void read_rows(const SegmentPiece& piece) {
    const Grid& grid = storage_.segments;
    const auto band_set = static_cast<std::uint16_t>(piece.segment / grid.count());
    const std::int64_t top = grid.rect(piece.segment % grid.count()).y;
    const std::int64_t first = top + piece.first_row;
    ensure(first >= next_row_, "a streamed strip is read from the top");
    // Skipped rows are decoded into the place of the first wanted row.
    for (next_row_ = std::max(next_row_, top); next_row_ < first + piece.rows; ++next_row_) {
      std::byte* row =
          piece.out.data() + std::max<std::int64_t>(next_row_ - first, 0) * storage_.row_bytes();
      if (ended_segment_ != piece.segment) {
        const bool is_read = TIFFReadScanline(libtiff_->get(), row,
                                              static_cast<std::uint32_t>(next_row_), band_set) > 0;
        const std::string error = take_error(piece);
        if (!rows_before_end_mark(piece, error)) {
          check(piece, is_read, error);
          continue;
        }
        ended_segment_ = piece.segment;
      }
      std::fill_n(row, storage_.row_bytes(), std::byte{0});
    }
  }

  std::string take_error(const SegmentPiece& piece) {
    std::string error = libtiff_->take_error();
    if (!libtiff_->take_jpeg_warning() || !error.empty()) {
      return error;
    }
    return jpeg::find_damage(storage_.tiff.file(), piece.extent.offset, jpeg_tables());
  }

  /// Scanners may end a G4 stream before its last rows, which are then blank. If libtiff's `error`
  /// means no more than that, this returns the number of rows that the stream holds.
  std::optional<std::int64_t> rows_before_end_mark(const SegmentPiece& piece,
                                                   const std::string& error) const {
    static const std::regex between_rows(
        R"(Premature EO[LF] at line (\d{1,9}) .*\((got|x) 0[,)].*)");
    std::smatch match;
    if (storage_.scheme != COMPRESSION_CCITTFAX4 || !std::regex_match(error, match, between_rows) ||
        !ends_at_first_end_mark(storage_.tiff.file().peek(piece.extent.offset, piece.extent.bytes),
                                storage_.bits_reversed)) {
      return std::nullopt;
    }
    return std::stoll(match[1]);
  }

  void check(const SegmentPiece& piece, bool succeeded, const std::string& error) const {
    if (!succeeded || !error.empty()) {
      storage_.fail_segment(piece.segment, error.empty() ? "is corrupt" : "is corrupt: " + error);
    }
  }

  const SegmentStorage& storage_;
  DecodeMode mode_;
  std::unique_ptr<LibtiffHandle> libtiff_;
  std::int64_t next_row_ = 0;
  /// The streamed strip, if any, whose remaining rows are blank.
  std::int64_t ended_segment_ = -1;
};

}  // namespace

Size old_jpeg_subsampling(const SegmentStorage& storage) {
  std::uint16_t across = 1;
  std::uint16_t down = 1;
  TIFFGetFieldDefaulted(LibtiffHandle(storage, 0).get(), TIFFTAG_YCBCRSUBSAMPLING, &across, &down);
  return {across, down};
}

bool libtiff_can_stream(const SegmentStorage& storage) {
  return !storage.tiled && !storage.packing.is_subsampled() &&
         (is_fax_scheme(storage.scheme) || storage.scheme == COMPRESSION_JPEG ||
          storage.scheme == COMPRESSION_LZMA);
}

std::int64_t libtiff_reader_bytes(const SegmentStorage& storage, DecodeMode mode) {
  constexpr std::int64_t handle_bytes = 256 * kib;
  const std::int64_t table_bytes = 16 * storage.segment_count();
  // libtiff holds a segment's whole stream even when it gives rows, except for old JPEG.
  const std::int64_t stream_bytes =
      storage.scheme == COMPRESSION_OJPEG ? 0 : storage.longest_stream_bytes;
  return handle_bytes + table_bytes + stream_bytes + codec_state_bytes(storage, mode);
}

std::unique_ptr<SegmentReader> make_libtiff_reader(const SegmentStorage& storage, DecodeMode mode) {
  return std::make_unique<LibtiffReader>(storage, mode);
}

}  // namespace millrace::formats::tiff
