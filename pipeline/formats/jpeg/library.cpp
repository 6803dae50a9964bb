#include "formats/jpeg/library.hpp"

#include <unistd.h>

#include <algorithm>

namespace millrace::formats::jpeg {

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

FileSource::FileSource(const storage::File& file, std::int64_t offset, std::int64_t buffer_bytes)
    : jpeg_source_mgr{.init_source = [](j_decompress_ptr) {},
                      .fill_input_buffer = fill,
                      .skip_input_data = skip,
                      .resync_to_restart = jpeg_resync_to_restart,
                      .term_source = [](j_decompress_ptr) {}},
      file_(file),
      position_(offset),
      buffer_(buffer_bytes) {}

boolean FileSource::fill(j_decompress_ptr codec) {
  auto& self = *static_cast<FileSource*>(codec->src);
  const std::int64_t count =
      self.file_.try_read(self.position_, std::as_writable_bytes(std::span(self.buffer_)));
  if (count <= 0) {
    static_cast<Errors*>(codec->err)->give_up(count == 0 ? JERR_INPUT_EOF : JERR_FILE_READ);
  }
  self.position_ += count;
  self.next_input_byte = self.buffer_.data();
  self.bytes_in_buffer = count;
  return TRUE;
}

void FileSource::skip(j_decompress_ptr codec, long bytes) {  // NOLINT(google-runtime-int)
  auto& self = *static_cast<FileSource*>(codec->src);
  const auto wanted = static_cast<std::size_t>(std::max(bytes, 0L));
  const std::size_t buffered = std::min(wanted, self.bytes_in_buffer);
  self.next_input_byte += buffered;
  self.bytes_in_buffer -= buffered;
  self.position_ += static_cast<std::int64_t>(wanted - buffered);
}

bool Decompressor::read_header(FileSource& bytes, std::span<const unsigned char> tables) {
  return errors.survive([&] {
    jpeg_create_decompress(&codec);
    if (!tables.empty()) {
      jpeg_mem_src(&codec, tables.data(), tables.size());
      jpeg_read_header(&codec, FALSE);
    }
    codec.src = &bytes;
    jpeg_read_header(&codec, TRUE);
  });
}

}  // namespace millrace::formats::jpeg
