#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/image_info.hpp"
#include "core/pixel_view.hpp"
#include "formats/vips/library.hpp"
#include "formats/vips/loaders.hpp"
#include "storage/file.hpp"

namespace millrace::formats::vips {

/// An open file, and what is known of it before libvips sees it.
struct InspectedFile {
  storage::File file;
  const Loader& loader;
  Inspection inspection;
  bool reads_indices = false;  ///< The palette's indices are wanted, and not its colours.

  /// Reads the file as libvips should see it. Returns the number of bytes read, or -1.
  std::int64_t read_patched(std::int64_t offset, std::span<char> bytes) const noexcept;

  [[noreturn]] void fail_damaged(std::string_view reason) const {
    vips::fail_damaged(file, loader.name, reason);
  }
};

/// One pass of libvips over a plane, from top to bottom. The constructor reads only the header.
/// Make and use the object within try_libvips. The InspectedFile must outlive it.
class LoadedImage {
 public:
  /// If `page_count` is above 1, the planes are loaded as one tall image.
  LoadedImage(const InspectedFile& inspected, std::int64_t page, std::int64_t page_count = 1);
  /// Loads `contents`, a whole file of the same format, in place of the file.
  LoadedImage(const InspectedFile& inspected, std::string contents);
  LoadedImage(const LoadedImage&) = delete;
  LoadedImage& operator=(const LoadedImage&) = delete;

  /// The image in its stored orientation, or null if libvips failed.
  VipsImage* image() const { return image_.get(); }

 private:
  void load_source(std::int64_t page, std::int64_t page_count);
  void load_buffer();
  std::int64_t read_spaced(std::span<char> bytes) const;

  static gint64 on_read(VipsSourceCustom* source, void* data, gint64 bytes, LoadedImage* self);
  static gint64 on_seek(VipsSourceCustom* source, gint64 offset, int whence, LoadedImage* self);

  const InspectedFile& inspected_;
  std::optional<std::string> contents_;
  std::int64_t size_bytes_;
  std::int64_t position_ = 0;
  Owned<VipsImage> image_;
};

/// Keeps the latest frame and its decoder for all the planes of a file. A frame is drawn over the
/// one before it, so without this each plane would decode all the earlier ones again.
class Animation {
 public:
  Animation(std::shared_ptr<const InspectedFile> inspected, ImageInfo info, std::int64_t frames);

  /// Fills `pixels` from the same rectangle of a frame. Several threads may call this at once.
  void read(std::int64_t page, const PixelView& pixels);

 private:
  std::shared_ptr<const InspectedFile> inspected_;
  ImageInfo info_;
  std::int64_t frames_;
  std::mutex mutex_;
  std::unique_ptr<FrameDecoder> decoder_;
  std::vector<std::byte> canvas_;
  std::int64_t drawn_frames_ = 0;
};

}  // namespace millrace::formats::vips
