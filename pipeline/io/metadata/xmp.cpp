#include "io/metadata/xmp.hpp"

#include <fmt/format.h>

#include "io/metadata/bytes.hpp"

namespace millrace::io {
namespace {

/// Replaces the number of a property, whether that is an attribute or an element.
void set_property(std::string& xmp, std::string_view name, std::string_view value) {
  constexpr std::size_t nowhere = std::string::npos;
  std::string result;
  std::size_t copied = 0;
  for (std::size_t at = xmp.find(name); at != nowhere; at = xmp.find(name, at + name.size())) {
    const std::size_t opening = xmp.find_first_not_of(" \t\r\n=", at + name.size());
    if (part_of(xmp, opening, 1).find_first_of("\"'>") == nowhere) {
      continue;
    }
    const std::size_t begin = xmp.find_first_not_of(" \t\r\n", opening + 1);
    const std::size_t end = xmp.find_first_not_of("0123456789/.", begin);
    if (end != nowhere && end > begin) {
      result.append(xmp, copied, begin - copied).append(value);
      copied = end;
    }
  }
  xmp = result.append(xmp, copied);
}

std::string as_fraction(double value) {
  return fmt::format("{:.0f}/1000", value * 1000);
}

}  // namespace

std::string current_xmp(const ImageInfo& info) {
  std::string xmp(info.metadata.xmp.text());
  set_property(xmp, "tiff:Orientation", std::to_string(info.metadata.orientation));
  for (const char* name : {"tiff:ImageWidth", "exif:PixelXDimension"}) {
    set_property(xmp, name, std::to_string(info.size.width));
  }
  for (const char* name : {"tiff:ImageLength", "tiff:ImageHeight", "exif:PixelYDimension"}) {
    set_property(xmp, name, std::to_string(info.size.height));
  }
  if (const std::optional<Resolution> resolution = info.metadata.stated_resolution()) {
    set_property(xmp, "tiff:XResolution", as_fraction(resolution->across));
    set_property(xmp, "tiff:YResolution", as_fraction(resolution->down));
    set_property(xmp, "tiff:ResolutionUnit", std::to_string(static_cast<int>(resolution->unit)));
  }
  return xmp;
}

}  // namespace millrace::io
