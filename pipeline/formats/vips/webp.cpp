#include <webp/demux.h>

#include <cstring>

#include "core/error.hpp"
#include "formats/metadata/bytes.hpp"
#include "formats/metadata/exif.hpp"
#include "formats/metadata/xmp.hpp"
#include "formats/vips/embedding.hpp"
#include "formats/vips/loaded_image.hpp"

namespace millrace::formats::vips {
namespace {

constexpr std::endian riff_order = std::endian::little;

/// Makes a RIFF chunk, or returns an empty string if there is no content.
std::string riff_chunk(std::string_view type, std::string_view content) {
  if (content.empty()) {
    return {};
  }
  return fmt::format("{}{}{}{}", type, pack(content.size(), 4, riff_order), content,
                     std::string(content.size() % 2, '\0'));
}

/// Draws frames with libwebp, because libvips cannot load one frame after another without holding
/// them all.
class WebpFrames final : public FrameDecoder {
 public:
  WebpFrames(const InspectedFile& inspected, Size size)
      : inspected_(inspected), contents_(inspected.file.peek(0, inspected.file.size_bytes())) {
    const WebPData data{reinterpret_cast<const std::uint8_t*>(contents_.data()), contents_.size()};
    decoder_.reset(WebPAnimDecoderNew(&data, nullptr));
    WebPAnimInfo animation{};
    if (!decoder_ || WebPAnimDecoderGetInfo(decoder_.get(), &animation) == 0 ||
        Size{animation.canvas_width, animation.canvas_height} != size) {
      inspected.fail_damaged("libwebp cannot read its animation");
    }
  }

  void draw_next(const PixelView& canvas) override {
    std::uint8_t* rgba = nullptr;
    int time_ms = 0;
    ++frame_;
    if (WebPAnimDecoderGetNext(decoder_.get(), &rgba, &time_ms) == 0) {
      inspected_.fail_damaged(fmt::format("frame {} does not decode", frame_));
    }
    for (std::int64_t pixel = 0; pixel < canvas.rect.area(); ++pixel) {
      std::memcpy(canvas.data + pixel * canvas.pixel_bytes, rgba + 4 * pixel, canvas.pixel_bytes);
    }
  }

 private:
  const InspectedFile& inspected_;
  std::string contents_;
  std::unique_ptr<WebPAnimDecoder, void (*)(WebPAnimDecoder*)> decoder_{nullptr,
                                                                        WebPAnimDecoderDelete};
  std::int64_t frame_ = 0;
};

}  // namespace

Inspection inspect_webp(const storage::File& file) {
  const std::uint64_t stated_bytes = unpack(file.peek(4, 4), riff_order) + 8;
  if (std::cmp_greater(stated_bytes, file.size_bytes())) {
    fail_damaged(file, "WebP",
                 fmt::format("it has {} of its {} bytes", file.size_bytes(), stated_bytes));
  }
  return {};
}

std::unique_ptr<FrameDecoder> open_webp_frames(const InspectedFile& inspected,
                                               const ImageInfo& info, std::int64_t /*frames*/) {
  return std::make_unique<WebpFrames>(inspected, info.size);
}

std::string embed_in_webp(std::string_view start, const ImageInfo& info) {
  ensure(unpack(start.substr(4, 4), riff_order) + 8 == start.size(), "a WebP is written at once");
  std::string picture;
  bool has_alpha = false;
  for (ByteReader chunks(start.substr(12), riff_order); !chunks.rest().empty();) {
    const std::string_view type = chunks.take(4);
    const std::string_view content = chunks.take(chunks.number(4));
    chunks.take(content.size() % 2);
    if (type == "ALPH" || type == "VP8 ") {
      picture += riff_chunk(type, content);
      has_alpha = has_alpha || type == "ALPH";
    }
  }

  const std::string profile = riff_chunk("ICCP", info.icc_profile.text());
  const std::string exif = riff_chunk("EXIF", exif_block(info, true));
  const std::string xmp = riff_chunk("XMP ", current_xmp(info));
  const int features = (profile.empty() ? 0 : 0x20) | (has_alpha ? 0x10 : 0) |
                       (exif.empty() ? 0 : 0x08) | (xmp.empty() ? 0 : 0x04);
  const std::string header =
      riff_chunk("VP8X", pack(features, 4, riff_order) + pack(info.size.width - 1, 3, riff_order) +
                             pack(info.size.height - 1, 3, riff_order));
  return riff_chunk("RIFF", "WEBP" + header + profile + picture + exif + xmp);
}

}  // namespace millrace::formats::vips
