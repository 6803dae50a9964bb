#include "formats/metadata/previews.hpp"

#include <algorithm>
#include <array>

#include "formats/metadata/bytes.hpp"
#include "formats/metadata/exif_writer.hpp"
#include "formats/metadata/iptc.hpp"
#include "formats/metadata/xmp.hpp"

namespace millrace::formats {
namespace {

using namespace std::string_view_literals;

/// How a JPEG, a PNG, a GIF, a WebP, a TIFF of each byte order and a JPEG 2000 begin in base64.
constexpr std::array base64_picture_starts{"/9j/"sv,  "iVBORw0KGgo"sv, "R0lGOD"sv,     "UklGR"sv,
                                           "SUkqA"sv, "TU0AK"sv,       "AAAADGpQICA"sv};

bool is_xmp_preview(const XmpProperty& property) {
  const auto name_starts = [&](std::string_view start) { return property.name.starts_with(start); };
  const auto value_starts = [&](std::string_view start) {
    return property.value.starts_with(start);
  };
  return property.local_name() == "Thumbnails" || name_starts("xmpGImg:") ||
         name_starts("GImage:") || name_starts("GDepth:") ||
         std::ranges::any_of(base64_picture_starts, value_starts);
}

Blob iptc_without_previews(const Blob& records) {
  return without_iptc_datasets(records, [](int record, int dataset) {
    // The preview's format, version and data; and the records about an embedded object.
    return (record == 2 && dataset >= 200 && dataset <= 202) || record >= 7;
  });
}

/// Where the first JPEG in `bytes` begins. Some cameras overwrite its first byte.
std::size_t find_embedded_jpeg(std::string_view bytes) {
  constexpr std::string_view start = "\xD8\xFF";
  for (std::size_t at = bytes.find(start, 1); at != std::string_view::npos;
       at = bytes.find(start, at + 1)) {
    const std::uint64_t marker = unpack(part_of(bytes, at + start.size(), 1));
    if ((bytes[at - 1] == '\xFF' && marker >= 0xC0 && marker != 0xFF) ||
        part_of(bytes, at + start.size(), 3) == "\xDB\0\x84"sv) {
      return at - 1;
    }
  }
  return std::string_view::npos;
}

/// Blanks from `begin` to the end of the last `ending`, or to the end of `bytes` if there is none.
void blank_picture(std::string& bytes, std::size_t begin, std::string_view ending) {
  if (begin != std::string::npos) {
    const std::size_t last = bytes.rfind(ending);
    const std::size_t end =
        last != std::string::npos && last > begin ? last + ending.size() : bytes.size();
    bytes.replace(begin, end - begin, end - begin, '\0');
  }
}

}  // namespace

void blank_previews(Fields& fields) {
  for (auto& [tag, field] : fields) {
    if (const bool holds_bytes = field.count() == field.bytes.size(); holds_bytes) {
      blank_picture(field.bytes, field.bytes.find("\x89PNG\r\n"), "IEND\xAE\x42\x60\x82");
      blank_picture(field.bytes, find_embedded_jpeg(field.bytes), "\xFF\xD9");
    }
  }
}

std::string xmp_without_previews(std::string_view packet) {
  if (std::optional<std::string> rest = without_xmp_properties(packet, is_xmp_preview)) {
    return std::move(*rest);
  }
  // Malformed XML cannot be edited, so all of it goes if it may hold a picture.
  const auto holds = [&](std::string_view text) { return packet.find(text) != std::string::npos; };
  return std::ranges::any_of(base64_picture_starts, holds) || holds("GImg:") || holds("GImage:")
             ? ""
             : std::string(packet);
}

Blob current_iptc(const Metadata& metadata) {
  return metadata.keeps_previews ? metadata.iptc : iptc_without_previews(metadata.iptc);
}

void remove_previews(Metadata& metadata) {
  if (!metadata.exif.empty()) {
    Exif exif = parse_exif(metadata.exif);
    blank_previews(exif.photo);
    metadata.exif = Blob(serialise_exif(std::move(exif)));
  }
  const std::string_view xmp = metadata.xmp.text();
  const std::string_view extended = metadata.extended_xmp.text();
  if (xmp_without_previews(xmp) != xmp || xmp_without_previews(extended) != extended) {
    remove_xmp_properties(metadata, is_xmp_preview);
  }
  metadata.iptc = iptc_without_previews(metadata.iptc);
}

}  // namespace millrace::formats
