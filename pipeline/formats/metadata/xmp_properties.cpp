#include "formats/metadata/xmp_properties.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <pugixml.hpp>
#include <set>
#include <sstream>
#include <utility>
#include <vector>

#include "core/text.hpp"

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
  std::vector<pugi::xml_node> elements_;  ///< In the order of the text.
  std::set<pugi::xml_node> wrappers_;     ///< The elements around the top-level properties.
  std::map<std::string, std::string_view> prefixes_;  ///< From the packet's to the customary.
  bool is_valid_ = false;
};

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

}  // namespace millrace::formats
