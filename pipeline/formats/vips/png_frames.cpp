// An animated PNG stores each frame as the pixel stream of a smaller PNG. Each is given a header of
// its own and decoded by libvips, and then laid on the canvas.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "formats/metadata/bytes.hpp"
#include "formats/vips/embedding.hpp"
#include "formats/vips/inspection.hpp"
#include "formats/vips/loaded_image.hpp"

namespace millrace::formats::vips {
namespace {

/// What happens to a frame's rectangle before the next frame is drawn.
enum class Disposal { keep, clear, restore };

struct PngFrame {
  Rect rect;
  Disposal disposal = Disposal::keep;
  bool is_blended = false;  ///< A frame that is not blended replaces the canvas, including alpha.
  std::vector<ChunkExtent> pixels;
};

struct PngAnimation {
  std::vector<PngFrame> frames;
  std::vector<ChunkExtent> palette;  ///< PLTE and tRNS, which all frames share.
};

std::string whole_content(const storage::File& file, const ChunkExtent& chunk) {
  std::optional<std::string> content = chunk.content(file);
  if (!content) {
    fail_damaged(file, "PNG", fmt::format("a {} chunk is incomplete or corrupt", chunk.type));
  }
  return std::move(*content);
}

PngFrame read_frame_control(const storage::File& file, const ChunkExtent& chunk, Size size) {
  const std::string content = whole_content(file, chunk);
  ByteReader fields(part_of(content, 4));
  const Size frame{fields.number(4), fields.number(4)};
  const Rect rect{fields.number(4), fields.number(4), frame.width, frame.height};
  fields.take(4);  // The frame's delay.
  const std::int64_t disposal = fields.number(1);
  if (rect.empty() || !Rect::of(size).contains(rect) || disposal > 2) {
    fail_damaged(file, "PNG", "a frame lies outside the picture, or has an unknown disposal");
  }
  return {rect, static_cast<Disposal>(disposal), fields.number(1) != 0};
}

PngAnimation read_png_animation(const storage::File& file, Size size) {
  PngAnimation animation;
  std::vector<PngFrame>& frames = animation.frames;
  std::int64_t stated_frames = 0;
  const std::int64_t file_bytes = file.size_bytes();
  std::int64_t cut_frames = 0;
  for_each_png_chunk(file, [&](const ChunkExtent& chunk) {
    if (chunk.type == "acTL") {
      stated_frames = big_endian_at(file, chunk.offset + 8, 4);
    } else if (chunk.type == "PLTE" || chunk.type == "tRNS") {
      animation.palette.push_back(chunk);
    } else if (chunk.type == "fcTL") {
      frames.push_back(read_frame_control(file, chunk, size));
    } else if ((chunk.type == "IDAT" || chunk.type == "fdAT") && !frames.empty()) {
      // Pixels before the first frame are a still image for viewers that show no animation.
      frames.back().pixels.push_back(chunk);
      cut_frames = chunk.offset + 8 + chunk.length > file_bytes ? 1 : 0;
    }
  });
  const std::int64_t whole_frames =
      std::ranges::count_if(frames, [](const PngFrame& frame) { return !frame.pixels.empty(); }) -
      cut_frames;
  if (whole_frames != stated_frames || std::ssize(frames) != stated_frames) {
    fail_damaged(file, "PNG",
                 fmt::format("it has {} of its {} frames", whole_frames, stated_frames));
  }
  return animation;
}

/// Whether frames that are all opaque can still leave some of the canvas clear.
bool leaves_clear_pixels(const std::vector<PngFrame>& frames, Size size) {
  Rect clear = Rect::of(size);
  for (const PngFrame& frame : frames) {
    if (!clear.empty() && !frame.rect.contains(clear)) {
      return true;
    }
    if (frame.disposal != Disposal::restore) {
      clear = frame.disposal == Disposal::clear ? frame.rect : Rect();
    }
  }
  return false;
}

/// Lays `from` over `to`. Both have straight alpha as their last band.
template <typename Sample>
void blend_pixel(const std::byte* from, std::byte* to, int bands) {
  constexpr double opaque = std::numeric_limits<Sample>::max();
  std::array<Sample, 4> over{};
  std::array<Sample, 4> under{};
  std::memcpy(over.data(), from, bands * sizeof(Sample));
  std::memcpy(under.data(), to, bands * sizeof(Sample));
  const double over_weight = over[bands - 1];
  const double under_weight = under[bands - 1] * (1 - over_weight / opaque);
  if (over_weight == 0) {
    return;
  }
  for (int band = 0; band < bands - 1; ++band) {
    under[band] = static_cast<Sample>(std::lround(
        (over[band] * over_weight + under[band] * under_weight) / (over_weight + under_weight)));
  }
  under[bands - 1] = static_cast<Sample>(std::lround(over_weight + under_weight));
  std::memcpy(to, under.data(), bands * sizeof(Sample));
}

class PngFrames final : public FrameDecoder {
 public:
  PngFrames(const InspectedFile& inspected, const ImageInfo& info)
      : inspected_(inspected),
        info_(info),
        animation_(read_png_animation(inspected.file, info.size)) {}

  void draw_next(const PixelView& canvas) override {
    if (next_ >= animation_.frames.size()) {
      inspected_.file.fail("the file changed while it was being read");
    }
    copy_overlap(under_view_, canvas);
    const PngFrame& frame = animation_.frames[next_++];
    under_view_ = {};
    if (frame.disposal != Disposal::keep) {
      under_.assign(frame.rect.area() * canvas.pixel_bytes, std::byte{});
      under_view_ = PixelView::tight(under_.data(), frame.rect, canvas.pixel_bytes);
    }
    if (frame.disposal == Disposal::restore) {
      copy_overlap(canvas, under_view_);
    }
    draw(frame, decode(frame), canvas.subview(frame.rect));
  }

 private:
  std::string as_still_png(const PngFrame& frame) const {
    const storage::File& file = inspected_.file;
    std::string png(png_signature);
    png += png_chunk("IHDR",
                     pack(frame.rect.width, 4) + pack(frame.rect.height, 4) + file.peek(24, 5));
    for (const ChunkExtent& chunk : animation_.palette) {
      png += chunk.type == "PLTE" && inspected_.reads_indices
                 ? inspected_.inspection.index_patch.bytes
                 : png_chunk(chunk.type, whole_content(file, chunk));
    }
    for (const ChunkExtent& chunk : frame.pixels) {
      const std::size_t sequence_bytes = chunk.type == "fdAT" ? 4 : 0;
      png += png_chunk("IDAT", part_of(whole_content(file, chunk), sequence_bytes));
    }
    return png + png_chunk("IEND", "");
  }

  /// Decodes a frame into `decoded_`. The frame may lack the alpha band that the canvas has.
  PixelView decode(const PngFrame& frame) {
    PixelView pixels;
    if (const auto error = try_libvips([&] {
          const LoadedImage loaded(inspected_, as_still_png(frame));
          if (loaded.image() == nullptr) {
            return false;
          }
          const auto pixel_bytes = static_cast<std::int64_t>(VIPS_IMAGE_SIZEOF_PEL(loaded.image()));
          decoded_.resize(frame.rect.area() * pixel_bytes);
          pixels = PixelView::tight(decoded_.data(), Rect::of(frame.rect.size()), pixel_bytes);
          return read_pixels(loaded.image(), pixels);
        })) {
      inspected_.fail_damaged(error->reason);
    }
    if (pixels.pixel_bytes > info_.pixel_bytes()) {
      inspected_.fail_damaged("its transparency follows its pixels");
    }
    return pixels;
  }

  void draw(const PngFrame& frame, const PixelView& pixels, const PixelView& target) const {
    const bool blends = frame.is_blended && info_.alpha && pixels.pixel_bytes == target.pixel_bytes;
    const auto blend =
        info_.type == SampleType::uint8 ? blend_pixel<std::uint8_t> : blend_pixel<std::uint16_t>;
    for (std::int64_t y = 0; y < frame.rect.height; ++y) {
      for (std::int64_t x = 0; x < frame.rect.width; ++x) {
        const std::byte* from = pixels.row(y) + x * pixels.pixel_bytes;
        std::byte* to = target.row(y) + x * target.pixel_bytes;
        if (blends) {
          blend(from, to, info_.bands);
        } else {
          std::fill(std::copy_n(from, pixels.pixel_bytes, to), to + target.pixel_bytes,
                    std::byte{UINT8_MAX});
        }
      }
    }
  }

  const InspectedFile& inspected_;
  const ImageInfo& info_;
  PngAnimation animation_;
  std::size_t next_ = 0;
  std::vector<std::byte> decoded_;
  /// The pixels that replace the latest frame before the next is drawn. The view is empty if the
  /// frame stays.
  std::vector<std::byte> under_;
  PixelView under_view_;
};

}  // namespace

void inspect_png_frames(const storage::File& file, Size size, Inspection& found) {
  const PngAnimation animation = read_png_animation(file, size);
  found.frame_count = std::ssize(animation.frames);
  found.frames_need_alpha = leaves_clear_pixels(animation.frames, size);
}

std::unique_ptr<FrameDecoder> open_png_frames(const InspectedFile& inspected, const ImageInfo& info,
                                              std::int64_t /*frames*/) {
  return std::make_unique<PngFrames>(inspected, info);
}

}  // namespace millrace::formats::vips
