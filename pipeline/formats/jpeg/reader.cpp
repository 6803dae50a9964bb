#include "formats/jpeg/reader.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include "formats/jpeg/library.hpp"
#include "formats/jpeg/scan.hpp"

namespace millrace::formats::jpeg {
namespace {

/// Some cameras pad each restart interval with zeros. libjpeg reports such padding just as it
/// reports bytes left over from corrupt data, summed over the intervals since its last report.
class RestartPadding {
 public:
  RestartPadding(const storage::File& file, std::int64_t scan_offset) : bytes_(file, scan_offset) {}

  /// Counts the zeros before restart markers, from the last call to the marker at `offset`.
  std::int64_t count_up_to(std::int64_t offset) {
    std::int64_t total = 0;
    std::int64_t zeros = 0;
    for (int byte = bytes_.next(); byte != storage::ByteStream::end; byte = bytes_.next()) {
      if (byte != 0xFF) {
        zeros = byte == 0 ? zeros + 1 : 0;
        continue;
      }
      while (byte == 0xFF) {
        byte = bytes_.next();
      }
      total += byte >= JPEG_RST0 && byte < JPEG_RST0 + 8 ? zeros : 0;
      zeros = 0;
      if (const bool is_marker = byte != 0; is_marker && bytes_.position() > offset) {
        break;
      }
    }
    return total;
  }

 private:
  storage::ByteStream bytes_;
};

/// Makes `errors` accept zeros before restart markers. `bytes` must be at the start of the scan,
/// and must outlive the decoding.
void allow_restart_padding(Errors& errors, const storage::File& file, const FileSource& bytes) {
  errors.is_padding =
      [&bytes, padding = RestartPadding(file, bytes.next_offset())](int unused_bytes) mutable {
        try {
          return unused_bytes <= padding.count_up_to(bytes.next_offset());
        } catch (const std::exception&) {
          return false;
        }
      };
}

/// Leaves out CMYK, whose samples JpegReader inverts.
std::optional<FoundScan> find_scan_of_file(const storage::File& file) {
  const std::optional<FoundScan> found = find_scan(file, 0, file.size_bytes(), {});
  return found && found->scan.component_count % 2 == 1 ? found : std::nullopt;
}

class JpegReader final : public BlockReader {
 public:
  JpegReader(const storage::File& file, const Grid& grid, std::int64_t bands)
      : file_(file), grid_(grid), bands_(bands), bytes_(file) {}

  void read(std::int64_t index, std::span<std::byte> pixels) override {
    const Rect rect = grid_.rect(index);
    ensure(index < grid_.count() && rect.y >= codec_.output_scanline,
           "a sequential source is read downwards");
    ensure(std::ssize(pixels) >= grid_.block.area() * bands_, "there is room for a block");
    if (codec_.src == nullptr) {
      start();
    }
    decode([&] {
      // Skipped rows are decoded into the block's first row, and then overwritten.
      while (codec_.output_scanline < rect.bottom()) {
        const std::int64_t row = std::max<std::int64_t>(codec_.output_scanline - rect.y, 0);
        auto* samples = reinterpret_cast<JSAMPLE*>(&pixels[row * rect.width * bands_]);
        jpeg_read_scanlines(&codec_, &samples, 1);
      }
    });
    if (codec_.out_color_space == JCS_CMYK) {
      // Photoshop's custom, which all writers follow, is to store full ink as 0.
      for (std::byte& sample : pixels.first(rect.area() * bands_)) {
        sample = ~sample;
      }
    }
  }

  std::vector<StreamPiece> locate(std::int64_t index) override {
    if (!stream_.jpeg) {
      const std::optional<FoundScan> found = find_scan_of_file(file_);
      if (!found) {
        return {};
      }
      check_unchanged({found->scan.width, found->scan.height}, found->scan.component_count);
      stream_ = {.file = &file_,
                 .offset = found->data_offset,
                 .bytes = file_.size_bytes() - found->data_offset,
                 .jpeg = std::make_shared<const JpegScan>(found->scan)};
    }
    stream_.first_row = grid_.rect(index).y;
    stream_.rows = grid_.rect(index).height;
    return {stream_};
  }

 private:
  void check_unchanged(Size size, int bands) const {
    if (size != grid_.image || bands != bands_) {
      file_.fail("the file changed while it was being read");
    }
  }

  void start() {
    check(libjpeg_.read_header(bytes_));
    check_unchanged({codec_.image_width, codec_.image_height}, codec_.num_components);
    allow_restart_padding(libjpeg_.errors, file_, bytes_);
    decode([&] { jpeg_start_decompress(&codec_); });
  }

  template <typename Calls>
  void decode(const Calls& calls) {
    check(libjpeg_.errors.survive(calls));
  }

  void check(bool has_succeeded) const {
    if (!has_succeeded) {
      file_.fail("the JPEG file is cut off or damaged ({})", libjpeg_.errors.reason());
    }
  }

  const storage::File& file_;
  Grid grid_;
  std::int64_t bands_;
  FileSource bytes_;
  Decompressor libjpeg_;
  jpeg_decompress_struct& codec_ = libjpeg_.codec;
  StreamPiece stream_;
};

}  // namespace

std::unique_ptr<BlockReader> make_reader(const storage::File& file, const Grid& grid,
                                         std::int64_t bands) {
  return std::make_unique<JpegReader>(file, grid, bands);
}

std::string find_damage(const storage::File& file, std::int64_t offset,
                        std::span<const unsigned char> tables) {
  FileSource bytes(file, offset);
  Decompressor libjpeg;
  Errors& errors = libjpeg.errors;
  jpeg_decompress_struct& codec = libjpeg.codec;
  if (!libjpeg.read_header(bytes, tables)) {
    return errors.reason();
  }
  allow_restart_padding(errors, file, bytes);
  std::vector<JSAMPLE> row(std::size_t{codec.image_width} * codec.num_components);
  const bool is_sound = errors.survive([&] {
    // Decoding at 1/8 scale is faster, and still reads every Huffman code.
    codec.scale_denom = DCTSIZE;
    jpeg_start_decompress(&codec);
    for (JSAMPLE* samples = row.data(); codec.output_scanline < codec.output_height;) {
      jpeg_read_scanlines(&codec, &samples, 1);
    }
  });
  return is_sound ? "" : errors.reason();
}

std::optional<StreamFormat> stream_format(const storage::File& file) {
  const std::optional<FoundScan> found = find_scan_of_file(file);
  if (!found) {
    return std::nullopt;
  }
  // The length is rounded up, so that similar photographs can reuse each other's buffers.
  const auto bytes = static_cast<std::uint64_t>(file.size_bytes());
  const auto step =
      static_cast<std::int64_t>(std::max<std::uint64_t>(std::bit_floor(bytes) / 2, 4));
  return StreamFormat{.codec = StreamFormat::Codec::jpeg,
                      .rows = found->scan.height,
                      .bands = found->scan.component_count,
                      .whole_image_bytes = round_up(file.size_bytes(), step)};
}

}  // namespace millrace::formats::jpeg
