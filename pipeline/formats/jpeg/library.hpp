#pragma once

#include <array>
#include <csetjmp>
#include <cstdint>
#include <cstdio>  // Before jpeglib.h, which needs it.
#include <functional>
#include <span>
#include <string>
#include <vector>

// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "core/units.hpp"
#include "storage/file.hpp"

// What every use of libjpeg needs: its errors, and a way to feed it.
namespace millrace::formats::jpeg {

/// Catches libjpeg's errors, and those of its warnings that mean damage.
class Errors : public jpeg_error_mgr {
 public:
  Errors();
  Errors(const Errors&) = delete;
  Errors& operator=(const Errors&) = delete;

  /// Runs `calls` into libjpeg, and returns false if libjpeg gave up. An error leaves `calls` by
  /// longjmp(), so they must own nothing that has a destructor.
  template <typename Calls>
  bool survive(const Calls& calls) {
    if (setjmp(jump_buffer_) != 0) {  // NOLINT(cert-err52-cpp): no exception may cross C code.
      return false;
    }
    calls();
    return true;
  }

  /// Reports an error from within one of libjpeg's callbacks.
  [[noreturn]] void give_up(int message_code);

  std::string reason() const { return reason_.data(); }

  /// Says whether the unused bytes before restart markers are only padding. It must not throw.
  std::function<bool(int unused_bytes)> is_padding;

 private:
  /// Whether the latest warning is one that undamaged files of some cameras and scanners cause.
  bool is_harmless() const;

  static void on_error(j_common_ptr codec);
  static void on_message(j_common_ptr codec, int level);

  std::jmp_buf jump_buffer_{};
  std::array<char, JMSG_LENGTH_MAX> reason_{};
};

/// Feeds libjpeg from a file that other readers share, so it keeps its own position.
class FileSource : public jpeg_source_mgr {
 public:
  explicit FileSource(const storage::File& file, std::int64_t offset = 0,
                      std::int64_t buffer_bytes = 256 * kib);

  /// The offset of the next byte that libjpeg will take.
  std::int64_t next_offset() const {
    return position_ - static_cast<std::int64_t>(bytes_in_buffer);
  }

 private:
  static boolean fill(j_decompress_ptr codec);
  static void skip(j_decompress_ptr codec, long bytes);  // NOLINT(google-runtime-int)

  const storage::File& file_;
  std::int64_t position_;
  std::vector<JOCTET> buffer_;
};

struct Decompressor {
  Decompressor() = default;
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  ~Decompressor() { jpeg_destroy_decompress(&codec); }

  /// Reads a stream's headers, after a TIFF's shared `tables` if there are any. Returns false if
  /// libjpeg gave up. `bytes` must outlive the decoding.
  bool read_header(FileSource& bytes, std::span<const unsigned char> tables = {});

  Errors errors;
  jpeg_decompress_struct codec{.err = &errors};
};

}  // namespace millrace::formats::jpeg
