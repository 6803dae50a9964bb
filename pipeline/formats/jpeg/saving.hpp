#pragma once

#include <cstdint>
#include <exception>
#include <vector>

#include "core/pixel_view.hpp"
#include "formats/jpeg/library.hpp"
#include "formats/vips/savers.hpp"
#include "storage/file.hpp"

namespace millrace::formats::jpeg {

/// Does what vips::Saving does, for a JPEG of 1 or 3 bands, on the caller's thread.
class Saving : private jpeg_destination_mgr {
 public:
  /// `file`, `saver` and `info` must outlive it.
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
  /// Empties the buffer, for libjpeg.
  static void flush(j_compress_ptr codec, std::size_t unused_bytes);
  void write(std::string_view bytes);

  const storage::File& file_;
  const vips::Saver& saver_;
  const ImageInfo& info_;
  int quality_;
  std::vector<JOCTET> buffer_;
  std::int64_t position_ = 0;
  std::exception_ptr failure_;  ///< Of a write.
  Errors errors_;
  jpeg_compress_struct codec_{.err = &errors_};
};

}  // namespace millrace::formats::jpeg
