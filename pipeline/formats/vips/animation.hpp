#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "core/image_info.hpp"
#include "core/pixel_view.hpp"

namespace millrace::formats::vips {

struct InspectedFile;

/// Draws the frames of an animation in order, from the first.
class FrameDecoder {
 public:
  virtual ~FrameDecoder() = default;

  /// Turns `canvas` into the next frame. It holds the frame before, or zeros at the start.
  virtual void draw_next(const PixelView& canvas) = 0;
};

/// `info` describes a whole frame. Both it and `inspected` outlive the decoder.
using OpenFrames = std::unique_ptr<FrameDecoder> (*)(const InspectedFile& inspected,
                                                     const ImageInfo& info, std::int64_t frames);

std::unique_ptr<FrameDecoder> open_gif_frames(const InspectedFile& inspected, const ImageInfo& info,
                                              std::int64_t frames);
std::unique_ptr<FrameDecoder> open_png_frames(const InspectedFile& inspected, const ImageInfo& info,
                                              std::int64_t frames);
std::unique_ptr<FrameDecoder> open_webp_frames(const InspectedFile& inspected,
                                               const ImageInfo& info, std::int64_t frames);

/// Keeps the latest frame and its decoder for all the planes of a file. A frame is drawn over the
/// one before it, so without this each plane would decode all the earlier ones again.
class Animation {
 public:
  Animation(std::shared_ptr<const InspectedFile> inspected, ImageInfo info, std::int64_t frames);

  /// Fills `pixels` from that part of a frame. Thread-safe.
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
