#pragma once

#include <array>
#include <csetjmp>
#include <cstdio>  // Before jpeglib.h, which needs it.
#include <functional>
#include <string>

// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

// The pixels of JPEGs go straight between libjpeg and their blocks. Through libvips
// they are cleared and copied several times, which makes a photograph take half as long again.
namespace millrace::formats::jpeg {

/// Catches libjpeg's errors, and those of its warnings that mean damage.
class Errors : public jpeg_error_mgr {
 public:
  Errors();
  Errors(const Errors&) = delete;
  Errors& operator=(const Errors&) = delete;

  /// False if libjpeg gave up. It leaves `calls` by a jump, so they must own nothing.
  template <typename Calls>
  bool survive(const Calls& calls) {
    if (setjmp(way_out_) != 0) {  // NOLINT(cert-err52-cpp): no exception may cross C code.
      return false;
    }
    calls();
    return true;
  }

  /// For a callback that cannot go on.
  [[noreturn]] void give_up(int message_code);

  std::string reason() const { return reason_.data(); }

  /// Whether so many unused bytes before restart markers are only padding. It must not throw.
  std::function<bool(int unused_bytes)> is_padding;

 private:
  /// Whether the latest warning is one that sound files of some cameras and scanners draw.
  bool is_harmless() const;

  static void on_error(j_common_ptr codec);
  static void on_message(j_common_ptr codec, int level);

  std::jmp_buf way_out_{};
  std::array<char, JMSG_LENGTH_MAX> reason_{};
};

}  // namespace millrace::formats::jpeg
