#include "formats/tiff/ome_elements.hpp"

#include <set>
#include <sstream>
#include <string_view>
#include <utility>
#include <vector>

namespace millrace::formats::tiff {
namespace {

Blob as_blob(pugi::xml_node element) {
  std::ostringstream text;
  element.print(text, "", pugi::format_raw);
  return Blob(text.str());
}

/// Copies an element and its attributes, but of the children named `hollow` only the attributes of
/// the first.
Blob without_contents_of(pugi::xml_node element, std::string_view hollow) {
  pugi::xml_document document;
  const auto copy_attributes = [](pugi::xml_node from, pugi::xml_node to) {
    for (const pugi::xml_attribute attribute : from.attributes()) {
      to.append_copy(attribute);
    }
  };
  pugi::xml_node copy = document.append_child(element.name());
  copy_attributes(element, copy);
  bool has_placeholder = false;
  for (const pugi::xml_node child : element.children()) {
    if (child.name() != hollow) {
      copy.append_copy(child);
    } else if (!std::exchange(has_placeholder, true)) {
      copy_attributes(child, copy.append_child(child.name()));
    }
  }
  return as_blob(copy);
}

/// In reverse document order, so that an element can be removed before one that contains it.
std::vector<pugi::xml_node> select_elements(pugi::xml_node root, const std::string& xpath) {
  pugi::xpath_node_set selected = root.select_nodes(xpath.c_str());
  selected.sort(true);
  std::vector<pugi::xml_node> elements;
  for (const pugi::xpath_node& each : selected) {
    elements.push_back(each.node());
  }
  return elements;
}

}  // namespace

void unify_ome_namespaces(pugi::xml_document& document) {
  std::set<std::string, std::less<>> prefixes;
  document.find_node([&](pugi::xml_node element) {
    for (pugi::xml_attribute next = element.first_attribute(); !next.empty();) {
      const pugi::xml_attribute attribute = std::exchange(next, next.next_attribute());
      const std::string_view name = attribute.name();
      const std::string_view schema = attribute.value();
      // The extra axes of a Modulo annotation have a schema of their own to this day.
      if (name.starts_with("xmlns") && schema.find("openmicroscopy.org/") != std::string::npos &&
          schema.find("/Additions/") == std::string::npos) {
        prefixes.emplace(name.substr(name.find(':') + 1));
        element.remove_attribute(attribute);
      }
    }
    const std::string name = element.name();
    if (const std::size_t colon = name.find(':');
        colon != std::string::npos && prefixes.contains(name.substr(0, colon))) {
      element.set_name(name.substr(colon + 1).c_str());
    }
    return false;
  });
}

Blob ome_document_elements(pugi::xml_node root) {
  return without_contents_of(root, "Image");
}

Blob ome_image_elements(pugi::xml_node image) {
  return without_contents_of(image, "Pixels");
}

std::string elements_of(pugi::xml_node parent) {
  std::string text;
  for (const pugi::xml_node child : parent.children()) {
    text += as_blob(child).text();
  }
  return text;
}

void append_elements(pugi::xml_node parent, std::string_view elements) {
  parent.append_buffer(elements.data(), elements.size(), pugi::parse_default, pugi::encoding_utf8);
}

void surround_with_kept(pugi::xml_node to, pugi::xml_node kept, const char* placeholder) {
  for (const pugi::xml_attribute attribute : kept.attributes()) {
    if (std::string_view(attribute.name()).starts_with("xmlns:") &&
        to.attribute(attribute.name()).empty()) {
      to.append_copy(attribute);
    }
  }
  const pugi::xml_node first_own = to.first_child();
  bool is_before = true;
  for (const pugi::xml_node child : kept.children()) {
    if (child.name() == std::string_view(placeholder)) {
      is_before = false;
    } else if (is_before) {
      to.insert_copy_before(child, first_own);
    } else {
      to.append_copy(child);
    }
  }
}

void remove_elements(pugi::xml_node root, const std::string& xpath) {
  for (const pugi::xml_node element : select_elements(root, xpath)) {
    element.parent().remove_child(element);
  }
}

void remove_dangling_references(pugi::xml_node root) {
  const auto is_reference = [](pugi::xml_node element) {
    const std::string_view name = element.name();
    return name.ends_with("Ref") || name.ends_with("Settings");
  };
  const std::vector<pugi::xml_node> elements =
      select_elements(root, "//*[@ID][not(ancestor::Value)]");
  std::set<std::string_view> defined;
  for (const pugi::xml_node element : elements) {
    if (!is_reference(element)) {
      defined.insert(element.attribute("ID").value());
    }
  }
  std::vector<pugi::xml_node> dangling;
  for (const pugi::xml_node element : elements) {
    if (is_reference(element) && !defined.contains(element.attribute("ID").value())) {
      dangling.push_back(element);
    }
  }
  for (const pugi::xml_node element : dangling) {
    element.parent().remove_child(element);
  }
}

}  // namespace millrace::formats::tiff
