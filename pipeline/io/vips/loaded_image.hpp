#pragma once

#include <cstdint>
#include <string_view>

#include "core/pixel_view.hpp"
#include "io/file.hpp"
#include "io/vips/library.hpp"
#include "io/vips/loaders.hpp"

namespace millrace::io::vips {

/// One pass of libvips over a file, from top to bottom. Making it reads only the header.
class LoadedImage {
 public:
  /// `file` and `loader` must outlive it.
  LoadedImage(const File& file, const Loader& loader, VipsFailOn fail_on);
  LoadedImage(const LoadedImage&) = delete;
  LoadedImage& operator=(const LoadedImage&) = delete;

  VipsImage* image() const { return image_.get(); }

  /// Whether applying the EXIF orientation takes the whole image into memory.
  bool turns_rows() const { return vips_image_get_orientation(image()) > 2; }
  /// Applies the EXIF orientation. False if libvips failed.
  bool turn_upright();
  /// Fills `pixels`. False if libvips failed.
  bool read(const PixelView& pixels) const;

  [[noreturn]] void fail_damaged(std::string_view reason) const;

 private:
  static gint64 on_read(VipsSourceCustom* source, void* data, gint64 bytes, LoadedImage* self);
  static gint64 on_seek(VipsSourceCustom* source, gint64 offset, int whence, LoadedImage* self);

  const File& file_;
  const Loader& loader_;
  std::int64_t size_bytes_;
  std::int64_t position_ = 0;
  Owned<VipsImage> image_;
};

}  // namespace millrace::io::vips
