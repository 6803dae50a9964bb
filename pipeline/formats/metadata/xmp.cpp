#include "formats/metadata/xmp.hpp"

#include <fmt/format.h>
#include <glib.h>

#include <memory>
#include <utility>

#include "formats/metadata/bytes.hpp"
#include "formats/metadata/previews.hpp"

namespace millrace::formats {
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

/// The prefix that the packet declares for a namespace, with its colon.
std::string declared_prefix(std::string_view xmp, std::string_view space, std::string_view usual) {
  constexpr std::string_view declaration = "xmlns:";
  const std::size_t at = xmp.find(space);
  const std::size_t begin = at == std::string_view::npos ? at : xmp.rfind(declaration, at);
  if (begin == std::string_view::npos) {
    return fmt::format("{}:", usual);
  }
  const std::string_view rest = xmp.substr(begin + declaration.size());
  return fmt::format("{}:", rest.substr(0, rest.find_first_of(" \t\r\n=")));
}

std::string with_current_geometry(std::string xmp, const ImageInfo& info) {
  const std::string tiff = declared_prefix(xmp, "http://ns.adobe.com/tiff/1.0/", "tiff");
  const std::string exif = declared_prefix(xmp, "http://ns.adobe.com/exif/1.0/", "exif");
  set_property(xmp, tiff + "Orientation", std::to_string(info.metadata.orientation));
  for (const std::string& name : {tiff + "ImageWidth", exif + "PixelXDimension"}) {
    set_property(xmp, name, std::to_string(info.size.width));
  }
  for (const std::string& name :
       {tiff + "ImageLength", tiff + "ImageHeight", exif + "PixelYDimension"}) {
    set_property(xmp, name, std::to_string(info.size.height));
  }
  if (const std::optional<Resolution> resolution = info.metadata.stated_resolution()) {
    set_property(xmp, tiff + "XResolution", as_fraction(resolution->across));
    set_property(xmp, tiff + "YResolution", as_fraction(resolution->down));
    set_property(xmp, tiff + "ResolutionUnit", std::to_string(static_cast<int>(resolution->unit)));
  }
  return xmp;
}

std::string without_link(const std::string& standard) {
  const auto is_link = [](const XmpProperty& each) { return each.name == extended_xmp_link; };
  return without_xmp_properties(standard, is_link).value_or(standard);
}

/// Both packets as they should be written. The identifier is empty if the second has changed.
JpegXmp current_packets(const ImageInfo& info) {
  const auto current = [&](const Blob& packet) {
    return with_current_geometry(info.metadata.keeps_previews ? std::string(packet.text())
                                                              : xmp_without_previews(packet.text()),
                                 info);
  };
  JpegXmp packets{current(info.metadata.xmp), current(info.metadata.extended_xmp)};
  if (packets.extended == info.metadata.extended_xmp.text() && !packets.extended.empty()) {
    packets.extended_id = xmp_value(packets.standard, extended_xmp_link);
  }
  return packets;
}

/// Makes the standard packet name the extended one by its MD5 digest, as the XMP standard asks.
JpegXmp linked(const std::string& standard, std::string extended) {
  const std::unique_ptr<char, void (*)(void*)> digest(
      g_compute_checksum_for_string(G_CHECKSUM_MD5, extended.data(), std::ssize(extended)), g_free);
  std::string id = digest.get();
  std::ranges::transform(id, id.begin(), g_ascii_toupper);
  const std::string link = fmt::format(
      R"(<x:xmpmeta xmlns:x="adobe:ns:meta/">)"
      R"(<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">)"
      R"(<rdf:Description rdf:about="" xmlns:xmpNote="http://ns.adobe.com/xmp/note/" {}="{}"/>)"
      R"(</rdf:RDF></x:xmpmeta>)",
      extended_xmp_link, id);
  return {merged_xmp(standard, link), std::move(extended), std::move(id)};
}

/// Moves the longest properties to an extended packet, until the rest fit.
JpegXmp split_for_jpeg(const std::string& whole, std::size_t most_bytes) {
  JpegXmp packets{whole};
  for (std::size_t longest = most_bytes; packets.standard.size() > most_bytes && longest > 0;) {
    longest /= 4;
    const auto is_long = [&](const XmpProperty& each) { return each.top_level_bytes > longest; };
    const auto is_short = [&](const XmpProperty& each) {
      return each.is_top_level() && !is_long(each);
    };
    const std::optional<std::string> standard = without_xmp_properties(whole, is_long);
    if (!standard) {
      break;
    }
    packets = linked(*standard, without_xmp_properties(whole, is_short).value_or(""));
  }
  return packets;
}

}  // namespace

int xmp_orientation(std::string_view packet) {
  const std::string value = xmp_value(packet, "tiff:Orientation");
  return value.size() == 1 && value >= "1" && value <= "8" ? value.front() - '0' : 1;
}

void remove_xmp_properties(Metadata& metadata, const XmpFilter& is_unwanted) {
  const auto filtered = [&](const Blob& packet) {
    return without_xmp_properties(packet.text(), is_unwanted).value_or("");
  };
  const std::string standard = filtered(metadata.xmp);
  const std::string extended = filtered(metadata.extended_xmp);
  metadata.xmp = Blob(extended == metadata.extended_xmp.text() ? standard : without_link(standard));
  metadata.extended_xmp = Blob(extended);
}

std::string current_xmp(const ImageInfo& info) {
  const JpegXmp packets = current_packets(info);
  return merged_xmp(without_link(packets.standard), packets.extended);
}

JpegXmp current_jpeg_xmp(const ImageInfo& info, std::size_t most_bytes) {
  constexpr std::size_t id_bytes = 32;
  JpegXmp packets = current_packets(info);
  if (packets.extended_id.size() != id_bytes) {
    const std::string standard = without_link(packets.standard);
    packets = packets.extended.empty() ? JpegXmp{standard} : linked(standard, packets.extended);
  }
  return packets.standard.size() <= most_bytes ? packets
                                               : split_for_jpeg(current_xmp(info), most_bytes);
}

}  // namespace millrace::formats
