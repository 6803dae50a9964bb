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
  /// Waits until all of `rows` have been taken. Returns false if the channel closed first.
  bool give(const PixelView& rows);
  /// Waits until `rows` are filled. Returns false if the channel closed first, or if they are not
  /// the next rows.
  bool take(const PixelView& rows);
  /// Ends all present and future waits. Either thread may call this.
  void close();

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  PixelView offered_;
  std::int64_t next_row_ = 0;
  bool closed_ = false;
};

/// Runs a libvips saver on a thread of its own, because the saver pulls its rows and a run pushes
/// them.
class SaverThread {
 public:
  /// `file`, `saver` and `info` must outlive this object.
  SaverThread(const storage::File& file, const Saver& saver, const ImageInfo& info,
              const OutputFormat& format);
  SaverThread(const SaverThread&) = delete;
  SaverThread& operator=(const SaverThread&) = delete;
  /// Stops the saver even if it has not finished.
  ~SaverThread();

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
  static gint64 on_write(VipsTargetCustom* target, const void* data, gint64 bytes,
                         SaverThread* self);
  static gint64 on_seek(VipsTargetCustom* target, gint64 offset, int whence, SaverThread* self);

  const storage::File& file_;
  const Saver& saver_;
  const ImageInfo& info_;
  RowChannel rows_;
  // Only the saver's thread uses these two members until it is joined.
  std::int64_t position_ = 0;
  std::exception_ptr failure_;
  std::thread thread_;
};

/// What the installed libvips does with a format. That depends on its version, its modules and
/// their codecs, so it is found out by saving a tiny image in memory.
struct SaverTrial {
  std::string failure;  ///< Why the format cannot be written, or an empty string if it can.
  bool keeps_exif_and_xmp = false;
};

/// Each saver is tried once in a process.
SaverTrial try_saver(const Saver& saver);

}  // namespace millrace::formats::vips
