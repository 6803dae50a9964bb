#include "formats/jpeg/codec.hpp"

#include <unistd.h>
#include <algorithm>
#include <vector>
#include "core/units.hpp"
#include "storage/file.hpp"

namespace millrace::formats::jpeg {
namespace {

/// Feeds libjpeg from a file that other readers share, so it keeps its own position.
class FileSource : public jpeg_source_mgr {
 public:
  explicit FileSource(const storage::File& file, std::int64_t offset = 0)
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
    auto& self = *static_cast<FileSource*>(codec->src);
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
    auto& self = *static_cast<FileSource*>(codec->src);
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
  FileSource bytes_;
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
  FileSource bytes(file, offset);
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
    // Decoding at 1/8 scale is faster, and still reads every Huffman code.
    codec.scale_denom = DCTSIZE;
    jpeg_start_decompress(&codec);
    for (JSAMPLE* samples = row.data(); codec.output_scanline < codec.output_height;) {
      jpeg_read_scanlines(&codec, &samples, 1);
    }
  });
  return is_sound ? "" : errors.reason();
}

Errors::Errors() : jpeg_error_mgr{} {
  jpeg_std_error(this);
  error_exit = on_error;
  emit_message = on_message;
}

void Errors::give_up(int message_code) {
  msg_code = message_code;
  jpeg_common_struct codec{.err = this};
  format_message(&codec, reason_.data());
  std::longjmp(jump_buffer_, 1);  // NOLINT(cert-err52-cpp)
}

void Errors::on_error(j_common_ptr codec) {
  static_cast<Errors*>(codec->err)->give_up(codec->err->msg_code);
}

void Errors::on_message(j_common_ptr codec, int level) {
  if (const bool is_warning = level < 0;
      is_warning && !static_cast<Errors*>(codec->err)->is_harmless()) {
    on_error(codec);
  }
}

bool Errors::is_harmless() const {
  if (msg_code != JWRN_EXTRANEOUS_DATA) {
    return msg_code == JWRN_NOT_SEQUENTIAL || msg_code == JWRN_JFIF_MAJOR;
  }
  // Bytes before a restart marker are left from a misread interval, unless they are padding.
  const int marker = msg_parm.i[1];
  const bool is_restart = marker >= JPEG_RST0 && marker < JPEG_RST0 + 8;
  return !is_restart || (is_padding && is_padding(msg_parm.i[0]));
}

Saving::Saving(const storage::File& file, const vips::Saver& saver, const ImageInfo& info,
               const OutputFormat& format)
    : jpeg_destination_mgr{
          .init_destination = [](j_compress_ptr) {},
          .empty_output_buffer = [](j_compress_ptr codec) -> boolean {
            flush(codec, 0);
            return TRUE;
          },
          .term_destination =
              [](j_compress_ptr codec) { flush(codec, codec->dest->free_in_buffer); }},
      file_(file),
      saver_(saver),
      info_(info),
      quality_(format.quality.value_or(90)),
      buffer_(256 * kib) {
  next_output_byte = buffer_.data();
  free_in_buffer = buffer_.size();
}

template <typename Calls>
void Saving::encode(const Calls& calls) {
  if (errors_.survive(calls)) {
    return;
  }
  if (failure_) {
    std::rethrow_exception(failure_);
  }
  file_.fail("cannot write it as JPEG ({})", errors_.reason());
}

void Saving::give(const PixelView& rows) {
  encode([&] {
    if (codec_.dest == nullptr) {
      start();
    }
    for (std::int64_t row = 0; row < rows.rect.height; ++row) {
      auto* samples = reinterpret_cast<JSAMPLE*>(rows.data + row * rows.pitch_bytes);
      jpeg_write_scanlines(&codec_, &samples, 1);
    }
  });
}

void Saving::finish() {
  encode([&] { jpeg_finish_compress(&codec_); });
}

void Saving::start() {
  constexpr int lowest_quality_with_all_chroma = 90;
  jpeg_create_compress(&codec_);
  codec_.dest = this;
  codec_.image_width = static_cast<JDIMENSION>(info_.size.width);
  codec_.image_height = static_cast<JDIMENSION>(info_.size.height);
  codec_.input_components = info_.bands;
  codec_.in_color_space = info_.bands == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&codec_);
  jpeg_set_quality(&codec_, quality_, TRUE);
  if (quality_ >= lowest_quality_with_all_chroma) {
    codec_.comp_info[0].h_samp_factor = 1;
    codec_.comp_info[0].v_samp_factor = 1;
  }
  codec_.write_JFIF_header = FALSE;  // The JFIF header is embedded with the metadata.
  jpeg_start_compress(&codec_, TRUE);
}

void Saving::flush(j_compress_ptr codec, std::size_t unused_bytes) {
  auto& self = *static_cast<Saving*>(codec->dest);
  try {
    self.write({reinterpret_cast<char*>(self.buffer_.data()), self.buffer_.size() - unused_bytes});
  } catch (...) {
    self.failure_ = std::current_exception();
  }
  if (self.failure_) {
    self.errors_.give_up(JERR_FILE_WRITE);
  }
  self.next_output_byte = self.buffer_.data();
  self.free_in_buffer = self.buffer_.size();
}

void Saving::write(std::string_view bytes) {
  std::string embedded;
  if (position_ == 0) {
    bytes = embedded = saver_.embed(bytes, info_);
  }
  file_.write(position_, std::as_bytes(std::span(bytes)));
  position_ += std::ssize(bytes);
}

}  // namespace millrace::formats::jpeg
