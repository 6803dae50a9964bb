#pragma once

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <string>
#include <thread>

#include "core/pixel_view.hpp"
#include "formats/vips/library.hpp"
#include "formats/vips/savers.hpp"
#include "storage/file.hpp"

namespace millrace::formats::vips {

/// Hands an image's rows, top to bottom, from a thread that pushes to one that pulls. It holds no
/// pixels itself, and the two sides may cut the rows differently.
class RowChannel {
 public:
  /// Waits until all of `rows` have been taken. False if the channel closed first.
  bool give(const PixelView& rows);
  /// Waits until `rows` are filled. False if the channel closed first, or they are not the next.
  bool take(const PixelView& rows);
  /// Ends every wait, now and later. Either side may call it.
  void close();

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  PixelView offered_;
  std::int64_t next_row_ = 0;
  bool closed_ = false;
};

VipsInterpretation interpretation_of(const ImageInfo& info);
/// Gives `image` the profile, EXIF and XMP of `info`.
void attach_metadata(const ImageInfo& info, VipsImage* image);
/// Runs a saver to its end. False if libvips failed.
bool save(const char* operation, const std::string& options, VipsImage* image, VipsTarget* target);

/// A libvips saver at work on a thread of its own, since it pulls its rows and a run pushes them.
class Saving {
 public:
  /// `file`, `saver` and `info` must outlive it.
  Saving(const storage::File& file, const Saver& saver, const ImageInfo& info,
         const OutputFormat& format);
  Saving(const Saving&) = delete;
  Saving& operator=(const Saving&) = delete;
  /// Stops the saver wherever it is.
  ~Saving();

  /// Hands over the next rows, and returns once the saver has its copy.
  void give(const PixelView& rows);
  /// Waits for the saver to end, and throws what made it fail.
  void finish();

 private:
  void run(const std::string& options) noexcept;
  Owned<VipsImage> pulled_image();
  void write(std::string_view bytes);

  static int on_pull(VipsRegion* region, void* sequence, void* saving, void* unused,
                     gboolean* stop);
  static gint64 on_write(VipsTargetCustom* target, const void* data, gint64 bytes, Saving* self);
  static gint64 on_seek(VipsTargetCustom* target, gint64 offset, int whence, Saving* self);

  const storage::File& file_;
  const Saver& saver_;
  const ImageInfo& info_;
  RowChannel rows_;
  // These two are the saver's until its thread is joined.
  std::int64_t position_ = 0;
  std::exception_ptr failure_;
  std::thread thread_;
};

/// What the installed libvips does with a format. That depends on its version, its modules and
/// their codecs, so it is found out by saving a tiny image in memory.
struct SaverTrial {
  std::string failure;  ///< Why the format cannot be written. Empty if it can.
  bool keeps_exif_and_xmp = false;
};

/// Each saver is tried once in a process.
SaverTrial try_saver(const Saver& saver);

}  // namespace millrace::formats::vips
