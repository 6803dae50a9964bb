#include "formats/jpeg2000/decoder.hpp"

#include <unistd.h>

#include <algorithm>
#include <new>
#include <span>

#include "core/text.hpp"
#include "core/units.hpp"
#include "formats/vips/inspection.hpp"

namespace millrace::formats::jpeg2000 {

const opj_image_t& Decoder::decode(const Rect& area) {
  // OpenJPEG can decode a second area only if the image is one tile.
  if (!image_ || codestream_.tile_count > 1) {
    open();
  }
  const auto place = [](std::int64_t value) { return static_cast<OPJ_INT32>(value); };
  check(opj_set_decode_area(codec_.get(), image_.get(), place(area.x), place(area.y),
                            place(area.right()), place(area.bottom())) != 0 &&
        opj_decode(codec_.get(), stream_.get(), image_.get()) != 0);
  const auto has_samples = [](const opj_image_comp_t& component) {
    return component.data != nullptr && component.w > 0 && component.h > 0;
  };
  check(image_->numcomps == codestream_.components.size() &&
        std::ranges::all_of(std::span(image_->comps, image_->numcomps), has_samples));
  return *image_;
}

void Decoder::open() {
  image_.reset();
  position_ = 0;
  codec_.reset(opj_create_decompress(OPJ_CODEC_J2K));
  stream_.reset(opj_stream_create(16 * kib, OPJ_TRUE));
  if (!codec_ || !stream_) {
    throw std::bad_alloc();
  }
  opj_set_error_handler(codec_.get(), on_error, this);
  opj_stream_set_user_data(stream_.get(), this, nullptr);
  opj_stream_set_user_data_length(stream_.get(), codestream_.bytes);
  opj_stream_set_read_function(stream_.get(), on_read);
  opj_stream_set_skip_function(stream_.get(), on_skip);
  opj_stream_set_seek_function(stream_.get(), on_seek);
  opj_dparameters_t parameters;
  opj_set_default_decoder_parameters(&parameters);
  opj_image_t* image = nullptr;
  const bool has_header = opj_setup_decoder(codec_.get(), &parameters) != 0 &&
                          opj_read_header(stream_.get(), codec_.get(), &image) != 0;
  image_.reset(image);
  check(has_header);
}

void Decoder::check(bool has_succeeded) {
  if (!has_succeeded) {
    image_.reset();
    vips::fail_damaged(file_, format_name,
                       first_error_.empty() ? "a component does not decode" : first_error_);
  }
}

OPJ_SIZE_T Decoder::on_read(void* data, OPJ_SIZE_T bytes, void* decoder) {
  auto& self = *static_cast<Decoder*>(decoder);
  const auto left_bytes =
      static_cast<OPJ_SIZE_T>(std::max<std::int64_t>(self.codestream_.bytes - self.position_, 0));
  const ssize_t count =
      TEMP_FAILURE_RETRY(pread(self.file_.descriptor(), data, std::min(bytes, left_bytes),
                               self.codestream_.offset + self.position_));
  if (count <= 0) {
    return static_cast<OPJ_SIZE_T>(-1);
  }
  self.position_ += count;
  return count;
}

OPJ_OFF_T Decoder::on_skip(OPJ_OFF_T bytes, void* decoder) {
  static_cast<Decoder*>(decoder)->position_ += bytes;
  return bytes;
}

OPJ_BOOL Decoder::on_seek(OPJ_OFF_T position, void* decoder) {
  static_cast<Decoder*>(decoder)->position_ = position;
  return OPJ_TRUE;
}

void Decoder::on_error(const char* message, void* decoder) {
  std::string& first = static_cast<Decoder*>(decoder)->first_error_;
  if (first.empty()) {
    first = trimmed(message);
  }
}

}  // namespace millrace::formats::jpeg2000
