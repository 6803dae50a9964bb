#include "core/error.hpp"
#include "io/metadata/bytes.hpp"
#include "io/metadata/exif.hpp"
#include "io/metadata/xmp.hpp"
#include "io/vips/embedding.hpp"

namespace millrace::io::vips {
namespace {

constexpr std::endian riff_order = std::endian::little;

/// Nothing, for no content.
std::string riff_chunk(std::string_view type, std::string_view content) {
  if (content.empty()) {
    return {};
  }
  return fmt::format("{}{}{}{}", type, pack(content.size(), 4, riff_order), content,
                     std::string(content.size() % 2, '\0'));
}

}  // namespace

std::string embed_in_webp(std::string_view start, const ImageInfo& info) {
  ensure(unpack(start.substr(4, 4), riff_order) + 8 == start.size(), "a WebP is written at once");
  std::string picture;
  bool has_alpha = false;
  for (std::string_view rest = start.substr(12); !rest.empty();) {
    const std::string_view type = rest.substr(0, 4);
    const std::uint64_t length = unpack(rest.substr(4, 4), riff_order);
    if (type == "ALPH" || type == "VP8 ") {
      picture += riff_chunk(type, rest.substr(8, length));
      has_alpha = has_alpha || type == "ALPH";
    }
    rest = part_of(rest, 8 + length + length % 2);
  }

  // A grey image has become RGB, which its profile would not fit.
  const std::string profile =
      riff_chunk("ICCP", info.colour == Colour::rgb ? info.icc_profile.text() : "");
  const std::string exif = riff_chunk("EXIF", exif_block(info, true));
  const std::string xmp = riff_chunk("XMP ", current_xmp(info));
  const int features = (profile.empty() ? 0 : 0x20) | (has_alpha ? 0x10 : 0) |
                       (exif.empty() ? 0 : 0x08) | (xmp.empty() ? 0 : 0x04);
  const std::string header =
      riff_chunk("VP8X", pack(features, 4, riff_order) + pack(info.size.width - 1, 3, riff_order) +
                             pack(info.size.height - 1, 3, riff_order));
  return riff_chunk("RIFF", "WEBP" + header + profile + picture + exif + xmp);
}

}  // namespace millrace::io::vips
