#pragma once

#include <openjpeg.h>

#include <memory>
#include <string>

#include "formats/jpeg2000/codestream.hpp"

namespace millrace::formats::jpeg2000 {

/// Decodes parts of a codestream with OpenJPEG, for one thread at a time.
class Decoder {
 public:
  /// Both must outlive the decoder.
  Decoder(const storage::File& file, const Codestream& codestream)
      : file_(file), codestream_(codestream) {}
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;

  /// The components within `area` of the reference grid. They are valid until the next call.
  const opj_image_t& decode(const Rect& area);

 private:
  void open();
  void check(bool has_succeeded);

  static OPJ_SIZE_T on_read(void* data, OPJ_SIZE_T bytes, void* decoder);
  static OPJ_OFF_T on_skip(OPJ_OFF_T bytes, void* decoder);
  static OPJ_BOOL on_seek(OPJ_OFF_T position, void* decoder);
  static void on_error(const char* message, void* decoder);

  const storage::File& file_;
  const Codestream& codestream_;
  std::int64_t position_ = 0;  ///< In the codestream.
  std::string first_error_;
  std::unique_ptr<opj_stream_t, void (*)(opj_stream_t*)> stream_{nullptr, opj_stream_destroy};
  std::unique_ptr<opj_codec_t, void (*)(opj_codec_t*)> codec_{nullptr, opj_destroy_codec};
  std::unique_ptr<opj_image_t, void (*)(opj_image_t*)> image_{nullptr, opj_image_destroy};
};

}  // namespace millrace::formats::jpeg2000
