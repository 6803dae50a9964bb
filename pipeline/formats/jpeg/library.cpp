#include "formats/jpeg/library.hpp"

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
  std::longjmp(way_out_, 1);  // NOLINT(cert-err52-cpp)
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

}  // namespace millrace::formats::jpeg
