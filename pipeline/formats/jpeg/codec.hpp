#pragma once

#include <array>
#include <csetjmp>
#include <cstdint>
#include <cstdio>  // Before jpeglib.h, which needs it.
#include <exception>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "core/pixel_view.hpp"
#include "formats/dataset.hpp"
#include "formats/vips/savers.hpp"
#include "storage/file.hpp"

// The pixels of a JPEG go straight between libjpeg and their blocks. libvips would clear and copy
// them several times, which makes a photograph take half as long again.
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

/// Reads a JPEG as grey, RGB or CMYK, in blocks of whole rows. `file` must outlive the reader.
std::unique_ptr<BlockReader> make_reader(const storage::File& file, const Grid& grid,
                                         std::int64_t bands);

/// Decodes the stream that starts at `offset` and discards its pixels. Returns libjpeg's message
/// about the first damage, or an empty text. `tables` are a TIFF's shared JPEG tables, if any.
std::string find_damage(const storage::File& file, std::int64_t offset,
                        std::span<const unsigned char> tables);

/// Encodes a JPEG of 1 or 3 bands from the top down, on the caller's thread.
class Saving : private jpeg_destination_mgr {
 public:
  /// `file`, `saver` and `info` must outlive this object.
  Saving(const storage::File& file, const vips::Saver& saver, const ImageInfo& info,
         const OutputFormat& format);
  Saving(const Saving&) = delete;
  Saving& operator=(const Saving&) = delete;
  ~Saving() { jpeg_destroy_compress(&codec_); }

  void give(const PixelView& rows);
  void finish();

 private:
  void start();
  template <typename Calls>
  void encode(const Calls& calls);
  /// libjpeg's callback that writes the buffer to the file.
  static void flush(j_compress_ptr codec, std::size_t unused_bytes);
  void write(std::string_view bytes);

  const storage::File& file_;
  const vips::Saver& saver_;
  const ImageInfo& info_;
  int quality_;
  std::vector<JOCTET> buffer_;
  std::int64_t position_ = 0;
  std::exception_ptr failure_;  ///< The error of a write, which cannot be thrown through libjpeg.
  Errors errors_;
  jpeg_compress_struct codec_{.err = &errors_};
};

}  // namespace millrace::formats::jpeg
