#include "formats/vips/row_channel.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace millrace::formats::vips {

bool RowChannel::give(const PixelView& rows) {
  std::unique_lock lock(mutex_);
  ensure(closed_ || rows.rect.y == next_row_, "a sequential sink is written downwards");
  offered_ = rows;
  changed_.notify_all();
  changed_.wait(lock, [&] { return closed_ || next_row_ >= rows.rect.bottom(); });
  offered_ = {};
  return next_row_ >= rows.rect.bottom();
}

bool RowChannel::take(const PixelView& rows) {
  std::unique_lock lock(mutex_);
  if (rows.rect.y != next_row_) {
    return false;
  }
  while (next_row_ < rows.rect.bottom()) {
    changed_.wait(lock, [&] { return closed_ || next_row_ < offered_.rect.bottom(); });
    if (closed_) {
      return false;
    }
    copy_overlap(offered_, rows);
    next_row_ = std::min(offered_.rect.bottom(), rows.rect.bottom());
    if (next_row_ == offered_.rect.bottom()) {
      changed_.notify_all();
    }
  }
  return true;
}

void RowChannel::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

}  // namespace millrace::formats::vips
