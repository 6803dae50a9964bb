#include "formats/jpeg/reader.hpp"

#include <unistd.h>

#include <algorithm>
#include <vector>

#include "core/units.hpp"
#include "formats/jpeg/library.hpp"
#include "storage/file.hpp"

namespace millrace::formats::jpeg {
namespace {

/// Feeds libjpeg from a position of its own in a shared file.
class FileBytes : public jpeg_source_mgr {
 public:
  explicit FileBytes(const storage::File& file, std::int64_t offset = 0)
      : jpeg_source_mgr{.init_source = [](j_decompress_ptr) {},
                        .fill_input_buffer = fill,
                        .skip_input_data = skip,
                        .resync_to_restart = jpeg_resync_to_restart,
                        .term_source = [](j_decompress_ptr) {}},
        file_(file),
        position_(offset) {}

  /// The offset of the next byte that libjpeg will take.
  std::int64_t next_offset() const {
    return position_ - static_cast<std::int64_t>(bytes_in_buffer);
  }

 private:
  static boolean fill(j_decompress_ptr codec) {
    auto& self = *static_cast<FileBytes*>(codec->src);
    const ssize_t count = TEMP_FAILURE_RETRY(
        pread(self.file_.descriptor(), self.buffer_.data(), self.buffer_.size(), self.position_));
    if (count <= 0) {
      static_cast<Errors*>(codec->err)->give_up(count == 0 ? JERR_INPUT_EOF : JERR_FILE_READ);
    }
    self.position_ += count;
    self.next_input_byte = self.buffer_.data();
    self.bytes_in_buffer = count;
    return TRUE;
  }

  static void skip(j_decompress_ptr codec, long bytes) {  // NOLINT(google-runtime-int)
    auto& self = *static_cast<FileBytes*>(codec->src);
    const auto wanted = static_cast<std::size_t>(std::max(bytes, 0L));
    const std::size_t buffered = std::min(wanted, self.bytes_in_buffer);
    self.next_input_byte += buffered;
    self.bytes_in_buffer -= buffered;
    self.position_ += static_cast<std::int64_t>(wanted - buffered);
  }

  const storage::File& file_;
  std::int64_t position_;
  std::vector<JOCTET> buffer_ = std::vector<JOCTET>(256 * kib);
};

/// Some cameras pad each restart interval with zeros. libjpeg reports those as it does the bytes
/// left over from corrupt data, and sums them over the intervals since its last report.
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

/// `bytes` stands at the start of the scan, and outlives the decoding.
void allow_restart_padding(Errors& errors, const storage::File& file, const FileBytes& bytes) {
  errors.is_padding =
      [&bytes, padding = RestartPadding(file, bytes.next_offset())](int unused_bytes) mutable {
        try {
          return unused_bytes <= padding.count_up_to(bytes.next_offset());
        } catch (const std::exception&) {
          return false;
        }
      };
}

class JpegReader final : public BlockReader {
 public:
  JpegReader(const storage::File& file, const Grid& grid, std::int64_t bands)
      : file_(file), grid_(grid), bands_(bands), bytes_(file) {}
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() override { jpeg_destroy_decompress(&codec_); }

  void read(std::int64_t index, std::span<std::byte> pixels) override {
    const Rect rect = grid_.rect(index);
    ensure(index < grid_.count() && rect.y >= codec_.output_scanline,
           "a sequential source is read downwards");
    ensure(std::ssize(pixels) >= grid_.block.area() * bands_, "there is room for a block");
    if (codec_.src == nullptr) {
      start();
    }
    decode([&] {
      // Rows that are passed over land on the block's first.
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

 private:
  void start() {
    decode([&] {
      jpeg_create_decompress(&codec_);
      codec_.src = &bytes_;
      jpeg_read_header(&codec_, TRUE);
    });
    if (Size{codec_.image_width, codec_.image_height} != grid_.image ||
        codec_.num_components != bands_) {
      file_.fail("the file changed while it was being read");
    }
    allow_restart_padding(errors_, file_, bytes_);
    decode([&] { jpeg_start_decompress(&codec_); });
  }

  template <typename Calls>
  void decode(const Calls& calls) {
    if (!errors_.survive(calls)) {
      file_.fail("the JPEG file is cut off or damaged ({})", errors_.reason());
    }
  }

  const storage::File& file_;
  Grid grid_;
  std::int64_t bands_;
  Errors errors_;
  FileBytes bytes_;
  jpeg_decompress_struct codec_{.err = &errors_};
};

}  // namespace

std::unique_ptr<BlockReader> make_reader(const storage::File& file, const Grid& grid,
                                         std::int64_t bands) {
  return std::make_unique<JpegReader>(file, grid, bands);
}

std::string find_damage(const storage::File& file, std::int64_t offset,
                        std::span<const unsigned char> tables) {
  Errors errors;
  FileBytes bytes(file, offset);
  jpeg_decompress_struct codec{.err = &errors};
  const std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> destroyer(
      &codec, jpeg_destroy_decompress);
  const bool has_header = errors.survive([&] {
    jpeg_create_decompress(&codec);
    if (!tables.empty()) {
      jpeg_mem_src(&codec, tables.data(), tables.size());
      jpeg_read_header(&codec, FALSE);
    }
    codec.src = &bytes;
    jpeg_read_header(&codec, TRUE);
  });
  if (!has_header) {
    return errors.reason();
  }
  allow_restart_padding(errors, file, bytes);
  std::vector<JSAMPLE> row(std::size_t{codec.image_width} * codec.num_components);
  const bool is_sound = errors.survive([&] {
    // Every code is read even for the smallest picture.
    codec.scale_denom = DCTSIZE;
    jpeg_start_decompress(&codec);
    for (JSAMPLE* samples = row.data(); codec.output_scanline < codec.output_height;) {
      jpeg_read_scanlines(&codec, &samples, 1);
    }
  });
  return is_sound ? "" : errors.reason();
}

}  // namespace millrace::formats::jpeg
