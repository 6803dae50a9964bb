#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

#include "core/pixel_view.hpp"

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

}  // namespace millrace::formats::vips
