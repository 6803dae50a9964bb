#pragma once

#include <cstdint>
#include <string_view>

#include "io/file.hpp"
#include "io/vips/library.hpp"
#include "io/vips/loaders.hpp"

namespace millrace::io::vips {

/// An open file, and what is known of it before libvips sees it.
struct InspectedFile {
  File file;
  const Loader& loader;
  Inspection inspection;
  bool reads_indices = false;  ///< Of its palette.

  [[noreturn]] void fail_damaged(std::string_view reason) const {
    file.fail("the {} file is cut off or damaged ({})", loader.name, reason);
  }
};

/// One pass of libvips over a plane, from top to bottom. Making it reads only the header.
class LoadedImage {
 public:
  /// `inspected` must outlive it. Make and use it within complaint_about.
  LoadedImage(const InspectedFile& inspected, std::int64_t page, VipsFailOn fail_on);
  LoadedImage(const LoadedImage&) = delete;
  LoadedImage& operator=(const LoadedImage&) = delete;

  /// With the values and the orientation that it is stored in. Null if libvips failed.
  VipsImage* image() const { return image_.get(); }
  /// If the file has fewer than its type.
  std::optional<int> stored_bits() const { return stored_bits_; }

 private:
  void load(std::int64_t page, VipsFailOn fail_on);
  void restore_values();

  static gint64 on_read(VipsSourceCustom* source, void* data, gint64 bytes, LoadedImage* self);
  static gint64 on_seek(VipsSourceCustom* source, gint64 offset, int whence, LoadedImage* self);

  const InspectedFile& inspected_;
  std::int64_t size_bytes_;
  std::int64_t position_ = 0;
  std::optional<int> stored_bits_;
  Owned<VipsImage> image_;
};

}  // namespace millrace::io::vips
