#include "formats/tiff/libtiff_reader.hpp"

#include <webp/decode.h>

#include <algorithm>
#include <array>
#include <optional>
#include <regex>
#include <string>
#include <utility>

#include "formats/jpeg/reader.hpp"

namespace millrace::formats::tiff {
namespace {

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

/// An estimate, as libtiff does not tell.
std::int64_t codec_state_bytes(const Storage& storage, Pace pace) {
  const std::int64_t width_px = storage.segments.block.width;
  if (is_fax_scheme(storage.scheme)) {
    return 16 * width_px;  // The runs of two rows.
  }
  if (storage.scheme == COMPRESSION_LZMA) {
    return std::min(storage.segment_bytes(), 64 * mib);  // The largest preset's dictionary.
  }
  if (pace == Pace::streamed) {
    return 64 * storage.row_bytes();  // libjpeg's rows of blocks.
  }
  // WebP and LERC keep copies of the pixels, and a progressive JPEG its coefficients.
  return 3 * storage.segment_bytes();
}

class LibtiffReader final : public SegmentReader {
 public:
  LibtiffReader(const Storage& storage, Pace pace)
      : storage_(storage),
        pace_(pace),
        tags_(storage.tiff->file, storage.directory_offset, codec_state_bytes(storage, pace)) {
    if (storage.is_mislabelled_jpeg) {
      const Size subsampling = storage.jpeg_ycbcr.value_or(Size{1, 1});
      TIFFSetField(tags_.handle(), TIFFTAG_PHOTOMETRIC,
                   storage.jpeg_ycbcr ? PHOTOMETRIC_YCBCR : PHOTOMETRIC_RGB);
      TIFFSetField(tags_.handle(), TIFFTAG_YCBCRSUBSAMPLING, static_cast<int>(subsampling.width),
                   static_cast<int>(subsampling.height));
    }
    if (storage.jpeg_ycbcr) {
      TIFFSetField(tags_.handle(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    }
    const auto size_of = storage.tiled ? TIFFTileSize : TIFFStripSize;
    if (size_of(tags_.handle()) != storage.segment_bytes()) {
      storage.fail_segment(0, "is not of the size that the header states");
    }
    tags_.take_error();
    tags_.take_jpeg_warning();
  }

  void read(std::span<const SegmentPiece> pieces) override {
    for (const SegmentPiece& piece : pieces) {
      if (pace_ == Pace::streamed) {
        read_rows(piece);
      } else {
        read_segment(piece);
      }
    }
  }

 private:
  /// A codec may stop early and report nothing. That leaves a mark on the last row in place, and
  /// only pixels that are really there can look like one mark but not the other.
  void read_segment(const SegmentPiece& piece) {
    if (storage_.scheme == COMPRESSION_WEBP) {
      check_webp_size(piece);
    }
    const std::int64_t row_bytes = storage_.row_bytes();
    const auto last_row = piece.room.subspan((piece.rows - 1) * row_bytes, row_bytes);
    const auto decode = storage_.tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
    for (const std::byte mark : std::array{std::byte{0xA5}, std::byte{0x5A}}) {
      std::ranges::fill(last_row, mark);
      const tmsize_t bytes = decode(tags_.handle(), static_cast<std::uint32_t>(piece.segment),
                                    piece.room.data(), std::ssize(piece.room));
      const std::string error = take_error(piece);
      if (const std::optional<std::int64_t> rows = rows_before_end_mark(piece, error)) {
        std::ranges::fill(piece.room.subspan(std::min(*rows, piece.rows) * row_bytes),
                          std::byte{0});
        return;
      }
      check(piece, bytes >= piece.rows * row_bytes, error);
      if (std::ranges::any_of(last_row, [&](std::byte byte) { return byte != mark; })) {
        return;
      }
    }
    storage_.fail_segment(piece.segment, "holds too few pixels");
  }

  /// libtiff 4.5 pads a narrow picture with whatever its buffer held.
  void check_webp_size(const SegmentPiece& piece) const {
    const std::string start = storage_.tiff->file.peek(piece.extent.offset, 64);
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
    const auto layer = static_cast<std::uint16_t>(piece.segment / grid.count());
    const std::int64_t top = grid.rect(piece.segment % grid.count()).y;
    const std::int64_t first = top + piece.first_row;
    ensure(first >= next_row_, "a streamed strip is read from the top");
    // Rows that are skipped go where the first wanted one will.
    for (next_row_ = std::max(next_row_, top); next_row_ < first + piece.rows; ++next_row_) {
      std::byte* row =
          piece.room.data() + std::max<std::int64_t>(next_row_ - first, 0) * storage_.row_bytes();
      if (ended_segment_ != piece.segment) {
        const bool is_read =
            TIFFReadScanline(tags_.handle(), row, static_cast<std::uint32_t>(next_row_), layer) > 0;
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
    std::string error = tags_.take_error();
    if (!tags_.take_jpeg_warning() || !error.empty()) {
      return error;
    }
    return jpeg::find_damage(storage_.tiff->file, piece.extent.offset,
                             tags_.array<std::uint32_t, unsigned char>(TIFFTAG_JPEGTABLES));
  }

  /// Scanners may end a G4 stream before its last rows, which are then blank. If that is all that
  /// libtiff's `error` means, this gives the rows that the stream holds.
  std::optional<std::int64_t> rows_before_end_mark(const SegmentPiece& piece,
                                                   const std::string& error) const {
    static const std::regex between_rows(
        R"(Premature EO[LF] at line (\d{1,9}) .*\((got|x) 0[,)].*)");
    std::smatch match;
    if (storage_.scheme != COMPRESSION_CCITTFAX4 || !std::regex_match(error, match, between_rows) ||
        !ends_at_first_end_mark(storage_.tiff->file.peek(piece.extent.offset, piece.extent.bytes),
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

  const Storage& storage_;
  Pace pace_;
  TagReader tags_;
  std::int64_t next_row_ = 0;
  std::int64_t ended_segment_ = -1;  ///< A streamed strip whose other rows are blank.
};

}  // namespace

bool libtiff_can_stream(const Storage& storage) {
  return !storage.tiled && !storage.packing.is_subsampled() &&
         (is_fax_scheme(storage.scheme) || storage.scheme == COMPRESSION_JPEG ||
          storage.scheme == COMPRESSION_LZMA);
}

std::int64_t libtiff_reader_bytes(const Storage& storage, Pace pace) {
  constexpr std::int64_t handle_bytes = 256 * kib;
  const std::int64_t table_bytes = 16 * storage.segment_count();
  // libtiff holds a segment's whole stream even when it gives rows, except for old JPEG.
  const std::int64_t stream_bytes =
      storage.scheme == COMPRESSION_OJPEG ? 0 : storage.longest_stream_bytes;
  return handle_bytes + table_bytes + stream_bytes + codec_state_bytes(storage, pace);
}

std::unique_ptr<SegmentReader> make_libtiff_reader(const Storage& storage, Pace pace) {
  return std::make_unique<LibtiffReader>(storage, pace);
}

}  // namespace millrace::formats::tiff
