#include "formats/vips/animation.hpp"

#include <utility>

#include "formats/vips/loaded_image.hpp"

namespace millrace::formats::vips {

Animation::Animation(std::shared_ptr<const InspectedFile> inspected, ImageInfo info,
                     std::int64_t frames)
    : inspected_(std::move(inspected)), info_(std::move(info)), frames_(frames) {}

void Animation::read(std::int64_t page, const PixelView& pixels) {
  const std::scoped_lock lock(mutex_);
  // The decoder is put back only if it has not failed.
  std::unique_ptr<FrameDecoder> decoder = std::move(decoder_);
  if (!decoder || page + 1 < drawn_frames_) {
    decoder.reset();
    decoder = inspected_->loader.open_frames(*inspected_, info_, frames_);
    canvas_.assign(info_.size.area() * info_.pixel_bytes(), std::byte{});
    drawn_frames_ = 0;
  }
  const PixelView canvas =
      PixelView::tight(canvas_.data(), Rect::of(info_.size), info_.pixel_bytes());
  for (; drawn_frames_ <= page; ++drawn_frames_) {
    decoder->draw_next(canvas);
  }
  copy_overlap(canvas, pixels);
  decoder_ = std::move(decoder);
}

}  // namespace millrace::formats::vips
