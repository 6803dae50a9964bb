#include <algorithm>
#include <optional>

#include "formats/dataset.hpp"
#include "formats/vips/loaded_image.hpp"
#include "storage/file.hpp"

namespace millrace::formats::vips {
namespace {

/// Skips the colour table, if any. `flags` is the packed byte of the screen's or an image's
/// descriptor.
void skip_colour_table(storage::ByteStream& bytes, int flags) {
  bytes.skip((flags & 0x80) != 0 ? 3 * (2 << (flags & 7)) : 0);
}

/// Skips a run of sub-blocks, which each state their length. Returns false if the file ends among
/// them.
bool skip_sub_blocks(storage::ByteStream& bytes) {
  int length = bytes.next();
  for (; length > 0; length = bytes.next()) {
    bytes.skip(length);
  }
  return length == 0;
}

/// Reads many frames through one libvips loader, which stacks them into one tall image.
class GifFrames final : public FrameDecoder {
 public:
  GifFrames(const InspectedFile& inspected, const ImageInfo& info, std::int64_t frames)
      : inspected_(inspected), info_(info), frames_(frames) {}

  void draw_next(const PixelView& canvas) override {
    if (page_ == end_page_) {
      loaded_.reset();
    }
    if (const auto error = try_libvips([&] { return try_draw(canvas); })) {
      inspected_.fail_damaged(error->reason);
    }
    ++page_;
  }

 private:
  bool try_draw(const PixelView& canvas) {
    const auto [width, height] = info_.size;
    if (!loaded_) {
      first_page_ = page_;
      end_page_ = std::min(frames_, page_ + largest_side_px / height);
      loaded_.emplace(inspected_, first_page_, end_page_ - first_page_);
    }
    VipsImage* image = loaded_->image();
    bool is_read = image != nullptr;
    if (is_read && (image->Xsize != width || image->Bands != info_.bands ||
                    image->Ysize != (end_page_ - first_page_) * height)) {
      inspected_.file.fail("the file changed while it was being read");
    }
    const Grid strips{info_.size, {width, rows_per_block(info_)}};
    for (std::int64_t strip = 0; is_read && strip < strips.count(); ++strip) {
      PixelView rows = canvas.subview(strips.rect(strip));
      rows.rect.y += (page_ - first_page_) * height;
      is_read = read_pixels(image, rows);
    }
    if (!is_read) {
      loaded_.reset();
    }
    return is_read;
  }

  const InspectedFile& inspected_;
  const ImageInfo& info_;
  std::int64_t frames_;
  std::int64_t page_ = 0;
  std::int64_t first_page_ = 0;  ///< The loaded frames are those from this page up to `end_page_`.
  std::int64_t end_page_ = 0;
  std::optional<LoadedImage> loaded_;
};

}  // namespace

// libvips loads the complete frames of a file that was cut off, and reports no error.
Inspection inspect_gif(const storage::File& file) {
  constexpr int extension = 0x21;
  constexpr int application_label = 0xFF;
  constexpr int image = 0x2C;
  constexpr int trailer = 0x3B;
  storage::ByteStream bytes(file, 10);
  const int screen_flags = bytes.next();
  bytes.skip(2);
  skip_colour_table(bytes, screen_flags);

  std::int64_t frames = 0;
  bool loops = false;
  int kind = bytes.next();
  for (; kind == extension || kind == image || kind == 0; kind = bytes.next()) {
    if (kind == extension && bytes.next() == application_label) {
      loops = loops || file.peek(bytes.position() + 1, 8) == "NETSCAPE";
    } else if (kind == image) {
      bytes.skip(8);
      skip_colour_table(bytes, bytes.next());
      bytes.skip(1);
    }
    if (kind != 0 && !skip_sub_blocks(bytes)) {
      fail_damaged(file, "GIF", fmt::format("it ends in frame {}", frames + 1));
    }
    frames += kind == image ? 1 : 0;
  }
  // A still image that lacks only its last byte has lost nothing.
  if (kind != trailer && (frames != 1 || loops)) {
    fail_damaged(file, "GIF", fmt::format("it has no end mark after frame {}", frames));
  }
  return {};
}

std::unique_ptr<FrameDecoder> open_gif_frames(const InspectedFile& inspected, const ImageInfo& info,
                                              std::int64_t frames) {
  return std::make_unique<GifFrames>(inspected, info, frames);
}

}  // namespace millrace::formats::vips
