#include "formats/jpeg/saving.hpp"

#include "core/units.hpp"

namespace millrace::formats::jpeg {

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
  codec_.write_JFIF_header = FALSE;  // It comes with the metadata.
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
