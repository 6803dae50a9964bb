#include "formats/metadata/xmp.hpp"

#include <fmt/format.h>
#include <glib.h>
#include <pugixml.hpp>

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <set>
#include <sstream>
#include <utility>
#include <vector>

#include "core/text.hpp"
#include "formats/metadata/bytes.hpp"
#include "formats/metadata/selection.hpp"

namespace millrace::formats {
namespace {

constexpr std::string_view xmlns_prefix = "xmlns:";

/// The namespaces whose properties Millrace looks for.
constexpr auto customary_prefixes = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"adobe:ns:meta/", "x"},
    {"http://www.w3.org/1999/02/22-rdf-syntax-ns#", "rdf"},
    {"http://purl.org/dc/elements/1.1/", "dc"},
    {"http://ns.adobe.com/tiff/1.0/", "tiff"},
    {"http://ns.adobe.com/xap/1.0/g/img/", "xmpGImg"},
    {"http://ns.adobe.com/xmp/note/", "xmpNote"},
    {"http://ns.google.com/photos/1.0/image/", "GImage"},
    {"http://ns.google.com/photos/1.0/depthmap/", "GDepth"},
});

std::string xml_text_of(const pugi::xml_node& node) {
  std::ostringstream text;
  node.print(text, "", pugi::format_raw, pugi::encoding_utf8);
  return std::move(text).str();
}

class XmpPacket : private pugi::xml_tree_walker {
 public:
  explicit XmpPacket(std::string_view text) {
    constexpr unsigned options = pugi::parse_default | pugi::parse_pi | pugi::parse_ws_pcdata;
    is_valid_ =
        document_.load_buffer(text.data(), text.size(), options) && document_.traverse(*this);
  }

  bool is_valid() const { return is_valid_; }
  std::string text() const { return xml_text_of(document_); }

  /// Returns whether any property was removed. Call it only once.
  bool remove(const XmpFilter& is_unwanted) {
    bool has_removed = false;
    // Children come before their parents, so no element is visited after it has been freed.
    for (; !elements_.empty(); elements_.pop_back()) {
      pugi::xml_node element = elements_.back();
      has_removed = remove_attributes(element, is_unwanted) || has_removed;
      if (!wrappers_.contains(element) && is_unwanted(property_of(element))) {
        has_removed = element.parent().remove_child(element) || has_removed;
      }
    }
    return has_removed;
  }

  bool has_properties() const {
    return std::ranges::any_of(wrappers_, [&](const pugi::xml_node& wrapper) {
      const auto is_property = [&](const pugi::xml_node& child) {
        return child.type() == pugi::node_element && !wrappers_.contains(child);
      };
      const auto is_property_attribute = [&](const pugi::xml_attribute& attribute) {
        return !is_syntax(name_of(attribute.name()));
      };
      return !wrapper.find_child(is_property).empty() ||
             !wrapper.find_attribute(is_property_attribute).empty();
    });
  }

  void append(const XmpPacket& other) {
    const std::vector<pugi::xml_node> own = descriptions();
    pugi::xml_node list = own.empty() ? find_wrapper("rdf:RDF") : own.front().parent();
    for (const pugi::xml_node& description : other.descriptions()) {
      pugi::xml_node copy = list.append_copy(description);
      // The copy needs the namespaces that its old ancestors declared.
      for (auto above = description.parent(); !above.empty(); above = above.parent()) {
        for (const pugi::xml_attribute& attribute : above.attributes()) {
          if (std::string_view(attribute.name()).starts_with(xmlns_prefix) &&
              copy.attribute(attribute.name()).empty()) {
            copy.append_copy(attribute);
          }
        }
      }
    }
  }

 private:
  /// Whether an attribute belongs to XML or RDF, and so says nothing about the image.
  static bool is_syntax(std::string_view name) {
    return name.starts_with("xml") || name.starts_with("rdf:") || name.starts_with("x:") ||
           name == "about";
  }

  bool for_each(pugi::xml_node& node) override {
    if (node.type() != pugi::node_element) {
      return true;
    }
    for (const pugi::xml_attribute& attribute : node.attributes()) {
      const std::string_view name = attribute.name();
      for (const auto& [space, prefix] : customary_prefixes) {
        if (name.starts_with(xmlns_prefix) && space == attribute.value()) {
          prefixes_.emplace(name.substr(xmlns_prefix.size()), prefix);
        }
      }
    }
    const std::string name = name_of(node.name());
    if ((depth() == 0 || wrappers_.contains(node.parent())) &&
        (name.starts_with("x:") || name == "rdf:RDF" || name == "rdf:Description")) {
      wrappers_.insert(node);
    }
    elements_.push_back(node);
    constexpr int deepest = 200;  // pugixml frees a subtree by recursion.
    return depth() < deepest;
  }

  std::string name_of(std::string_view written) const {
    const std::size_t colon = written.find(':');
    const auto found = prefixes_.find(std::string(written.substr(0, colon)));
    return found == prefixes_.end() || colon == std::string_view::npos
               ? std::string(written)
               : std::string(found->second).append(written.substr(colon));
  }

  XmpProperty property_of(const pugi::xml_node& element) const {
    const bool is_top_level = element.parent() == document_ || wrappers_.contains(element.parent());
    return {name_of(element.name()), trimmed(element.child_value()),
            is_top_level ? xml_text_of(element).size() : 0};
  }

  bool remove_attributes(pugi::xml_node element, const XmpFilter& is_unwanted) const {
    bool has_removed = false;
    for (pugi::xml_attribute next = element.first_attribute(); !next.empty();) {
      const pugi::xml_attribute attribute = std::exchange(next, next.next_attribute());
      XmpProperty property{name_of(attribute.name()), trimmed(attribute.value())};
      if (wrappers_.contains(element)) {
        property.top_level_bytes = property.name.size() + property.value.size();
      }
      if (!is_syntax(property.name) && is_unwanted(property)) {
        has_removed = element.remove_attribute(attribute) || has_removed;
      }
    }
    return has_removed;
  }

  pugi::xml_node find_wrapper(std::string_view name) const {
    return document_.find_node([&](const auto& node) { return name_of(node.name()) == name; });
  }

  std::vector<pugi::xml_node> descriptions() const {
    std::vector<pugi::xml_node> found;
    std::ranges::copy_if(elements_, std::back_inserter(found), [&](const pugi::xml_node& node) {
      return wrappers_.contains(node) && name_of(node.name()) == "rdf:Description";
    });
    return found;
  }

  pugi::xml_document document_;
  std::vector<pugi::xml_node> elements_;  ///< All elements, in document order.
  std::set<pugi::xml_node> wrappers_;     ///< The elements around the top-level properties.
  /// Maps the packet's prefixes to the customary ones.
  std::map<std::string, std::string_view> prefixes_;
  bool is_valid_ = false;
};

/// Replaces the numeric value of a property, whether the property is an attribute or an element.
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

/// Both packets as they should be written. The identifier is left empty if the extended packet has
/// changed.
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
JpegXmp split_for_jpeg(const std::string& whole, std::size_t max_bytes) {
  JpegXmp packets{whole};
  for (std::size_t longest = max_bytes; packets.standard.size() > max_bytes && longest > 0;) {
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

std::optional<std::string> without_xmp_properties(std::string_view packet,
                                                  const XmpFilter& is_unwanted) {
  XmpPacket parsed(packet);
  if (!parsed.is_valid()) {
    return std::nullopt;
  }
  if (!parsed.remove(is_unwanted)) {
    return std::string(packet);
  }
  return parsed.has_properties() ? parsed.text() : "";
}

std::string xmp_value(std::string_view packet, std::string_view name) {
  std::string value;
  without_xmp_properties(packet, [&](const XmpProperty& property) {
    if (property.is_top_level() && property.name == name) {
      value = property.value;
    }
    return false;
  });
  return value;
}

std::string merged_xmp(std::string_view packet, std::string_view addition) {
  if (packet.empty() || addition.empty()) {
    return std::string(packet.empty() ? addition : packet);
  }
  XmpPacket parsed(packet);
  const XmpPacket added(addition);
  if (!parsed.is_valid() || !added.is_valid()) {
    return std::string(packet);
  }
  parsed.append(added);
  return parsed.text();
}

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

JpegXmp current_jpeg_xmp(const ImageInfo& info, std::size_t max_bytes) {
  constexpr std::size_t id_bytes = 32;
  JpegXmp packets = current_packets(info);
  if (packets.extended_id.size() != id_bytes) {
    const std::string standard = without_link(packets.standard);
    packets = packets.extended.empty() ? JpegXmp{standard} : linked(standard, packets.extended);
  }
  return packets.standard.size() <= max_bytes ? packets
                                              : split_for_jpeg(current_xmp(info), max_bytes);
}

}  // namespace millrace::formats
