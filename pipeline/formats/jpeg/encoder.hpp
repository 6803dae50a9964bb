#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "core/codecs.hpp"
#include "core/jpeg_scan.hpp"
#include "core/pixel_view.hpp"
#include "formats/jpeg/library.hpp"

namespace millrace::formats::jpeg {

/// The settings for pixels of RGB, or else of bands that are stored as they are.
JpegSettings settings_for(int quality, bool is_rgb, bool is_one_file);

/// Encodes JPEG streams with libjpeg, and completes those of a device, which gives the same
/// coefficients. It is for one thread at a time, and each result is valid until the next call.
class Encoder : private jpeg_destination_mgr {
 public:
  /// An upper bound on the length of a stream.
  static std::int64_t worst_bytes(Size size, int bands);
  /// The most memory that an Encoder holds.
  static std::int64_t memory_bytes(const JpegSettings& settings, Size size, int bands);

  /// No stream may be larger than `largest`.
  Encoder(const JpegSettings& settings, Size largest, int bands);
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;
  ~Encoder() { jpeg_destroy_compress(&codec_); }

  /// What a device needs in order to encode tiles of the largest size.
  JpegScan scan();

  /// Returns a whole stream.
  std::span<const std::byte> encode(const PixelView& pixels);
  /// Returns a whole stream for a tile of the largest size that a device has packed.
  std::span<const std::byte> complete(std::span<const std::byte> packed_tile);

  // The next two are for JpegSettings::is_one_file.

  /// Returns the headers of a file whose restart intervals have the largest size.
  std::span<const std::byte> file_header(std::int64_t height);
  /// Returns the entropy-coded data of one restart interval.
  std::span<const std::byte> encode_interval(const PixelView& pixels);

 private:
  template <typename Calls>
  void call(const Calls& calls);
  void configure(Size size);
  std::span<const std::byte> write_header();
  std::span<const std::byte> written() const;

  JpegSettings settings_;
  Size largest_;
  int bands_;
  std::unique_ptr<JOCTET[]> stream_;  // NOLINT(*-avoid-c-arrays): pages stay untouched until used.
  std::size_t header_bytes_ = 0;
  Errors errors_;
  jpeg_compress_struct codec_{.err = &errors_};
};

}  // namespace millrace::formats::jpeg
