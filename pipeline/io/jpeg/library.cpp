#include "io/jpeg/library.hpp"

#include "io/vips/library.hpp"

namespace millrace::io::jpeg {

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
  if (const bool is_warning = level < 0; is_warning) {
    auto& self = *static_cast<Errors*>(codec->err);
    self.format_message(codec, self.reason_.data());
    if (!vips::is_harmless(self.reason_.data())) {
      on_error(codec);
    }
  }
}

}  // namespace millrace::io::jpeg
