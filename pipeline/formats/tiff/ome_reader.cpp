#include <pugixml.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <set>
#include <sstream>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "core/image_info.hpp"
#include "core/text.hpp"
#include "formats/tiff/pixel_format.hpp"
#include "formats/tiff/series.hpp"

namespace millrace::formats::tiff {
namespace {

Blob as_blob(pugi::xml_node element) {
  std::ostringstream text;
  element.print(text, "", pugi::format_raw);
  return Blob(text.str());
}

/// Serialises an element, but replaces its children named `hollow` with one placeholder, which has
/// the attributes of the first and no content.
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

/// Moves the elements of all of OME's schemas, whatever their year and prefix, to the default
/// namespace, which is where the current schema has them.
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

/// The XML that Millrace does not interpret is carried to the output. This returns what lies around
/// the images, for OmeElements::document.
Blob ome_document_elements(pugi::xml_node root) {
  return without_contents_of(root, "Image");
}

Blob ome_image_elements(pugi::xml_node image) {
  return without_contents_of(image, "Pixels");
}

/// Serialises the children of an element.
std::string elements_of(pugi::xml_node parent) {
  std::string text;
  for (const pugi::xml_node child : parent.children()) {
    text += as_blob(child).text();
  }
  return text;
}

using XmlNodes = std::vector<pugi::xml_node>;

/// The children named `name`, whatever prefix their namespace has.
XmlNodes ome_children(pugi::xml_node parent, std::string_view name) {
  XmlNodes found;
  for (const pugi::xml_node child : parent.children()) {
    const std::string_view full = child.name();
    if (full.substr(full.find(':') + 1) == name) {
      found.push_back(child);
    }
  }
  return found;
}

pugi::xml_node ome_child(pugi::xml_node parent, std::string_view name) {
  const XmlNodes found = ome_children(parent, name);
  return found.empty() ? pugi::xml_node() : found.front();
}

/// Parses an attribute as a count. Returns a negative number if it is present but malformed.
std::int64_t ome_count(pugi::xml_node node, const std::string& name, std::int64_t if_absent) {
  const pugi::xml_attribute attribute = node.attribute(name.c_str());
  return attribute.empty() ? if_absent : parse_count(attribute.value()).value_or(-1);
}

/// The value and unit of an attribute of Pixels, such as PhysicalSizeX.
std::pair<std::optional<double>, std::string> ome_measure(pugi::xml_node pixels,
                                                          const std::string& name,
                                                          const char* usual_unit) {
  const std::optional<double> value = parse_positive(pixels.attribute(name.c_str()).value());
  return {value, value ? pixels.attribute((name + "Unit").c_str()).as_string(usual_unit) : ""};
}

std::optional<PixelSize> ome_pixel_size(pugi::xml_node pixels) {
  const auto length_um = [&](const char* name) {
    const auto [value, unit] = ome_measure(pixels, name, "µm");
    return value.value_or(0) * length_of_unit(unit).value_or(0);
  };
  const double width_um = length_um("PhysicalSizeX");
  const double height_um = length_um("PhysicalSizeY");
  if (!std::isnormal(width_um)) {
    return std::nullopt;
  }
  return PixelSize{width_um, std::isnormal(height_um) ? height_um : width_um};
}

/// The axes C, Z and T from the slowest to the fastest, or none if DimensionOrder is malformed.
/// SizeC counts bands, but the C axis counts pages, which may each hold several.
std::vector<Axis> ome_dimensions(pugi::xml_node pixels, int page_bands) {
  const std::string_view order = pixels.attribute("DimensionOrder").as_string("XYCZT");
  if (!order.starts_with("XY") || !std::ranges::is_permutation(order, std::string_view("XYCZT"))) {
    return {};
  }
  std::vector<Axis> dimensions;
  for (const char name : {order[4], order[3], order[2]}) {
    Axis axis{name, ome_count(pixels, std::string("Size") + name, 1)};
    if (name == 'Z') {
      std::tie(axis.step, axis.unit) = ome_measure(pixels, "PhysicalSizeZ", "µm");
    } else if (name == 'T') {
      std::tie(axis.step, axis.unit) = ome_measure(pixels, "TimeIncrement", "s");
    } else if (page_bands > 1 && axis.size % page_bands == 0) {
      axis.size /= page_bands;
    }
    dimensions.push_back(axis);
  }
  return dimensions;
}

/// The index among the planes that attributes such as FirstZ or TheZ select, or nothing if they are
/// out of range.
std::optional<std::int64_t> ome_index(pugi::xml_node node, const std::string& prefix,
                                      const std::vector<Axis>& dimensions) {
  std::int64_t index = 0;
  for (const Axis& axis : dimensions) {
    const std::int64_t along = ome_count(node, prefix + axis.name, 0);
    if (along < 0 || along >= axis.size) {
      return std::nullopt;
    }
    index = index * axis.size + along;
  }
  return index;
}

std::vector<BandMetadata> ome_bands(pugi::xml_node pixels, std::int64_t bands) {
  const XmlNodes channels = ome_children(pixels, "Channel");
  if (channels.empty() || bands > max_bands || bands % std::ssize(channels) != 0) {
    return {};
  }
  std::vector<BandMetadata> found;
  for (const pugi::xml_node channel : channels) {
    BandMetadata band{.name = channel.attribute("Name").value(),
                      .channel_elements = elements_of(channel)};
    for (const pugi::xml_attribute attribute : channel.attributes()) {
      const std::string_view name = attribute.name();
      if (name != "ID" && name != "Name" && name != "SamplesPerPixel" &&
          name.find(':') == std::string::npos && name != "xmlns") {
        band.channel.emplace(name, attribute.value());
      }
    }
    found.insert(found.end(), bands / std::ssize(channels), band);
  }
  return found;
}

/// The attributes of each Plane, by page. `pages` is in the order of `dimensions`.
std::map<std::int64_t, Properties> ome_planes(pugi::xml_node pixels,
                                              const std::vector<Axis>& dimensions,
                                              const std::vector<std::int64_t>& pages) {
  std::map<std::int64_t, Properties> found;
  for (const pugi::xml_node plane : ome_children(pixels, "Plane")) {
    const std::optional<std::int64_t> index = ome_index(plane, "The", dimensions);
    for (const pugi::xml_attribute attribute : plane.attributes()) {
      const std::string_view name = attribute.name();
      if (index && !name.starts_with("The") && name.find(':') == std::string::npos &&
          name != "xmlns") {
        found[pages[*index]].emplace(name, attribute.value());
      }
    }
  }
  return found;
}

/// Whether an image has a name that Bio-Formats gives to a slide's label, overview or thumbnail.
bool is_beside_the_slide(pugi::xml_node image) {
  constexpr std::array<std::string_view, 7> names{
      "label", "label image", "macro", "macro image", "thumbnail", "thumbnail image", "overview"};
  const std::string name = lower_case(image.attribute("Name").value());
  return std::ranges::count(names, name) > 0;
}

class OmeReader {
 public:
  OmeReader(const storage::File& file, const Pages& pages, pugi::xml_node root)
      : file_(file),
        pages_(pages),
        images_(ome_children(root, "Image")),
        document_(ome_document_elements(root)),
        uuid_(root.attribute("UUID").value()),
        is_taken_(pages.all().size()) {
    find_own_name();
  }

  /// Returns no series if the XML does not describe the file's pages.
  std::vector<Series> read() {
    std::vector<Series> all;
    for (const pugi::xml_node image : images_) {
      const pugi::xml_node pixels = ome_child(image, "Pixels");
      const XmlNodes blocks = ome_children(pixels, "TiffData");
      if (is_elsewhere(blocks) || !ome_child(pixels, "MetadataOnly").empty()) {
        continue;
      }
      std::optional<Series> series = read_series(pixels, blocks);
      if (!series) {
        return {};
      }
      series->name = image.attribute("Name").value();
      series->ome = {document_, ome_image_elements(image)};
      if (images_.size() == 1 || !is_beside_the_slide(image)) {
        all.push_back(std::move(*series));
      }
    }
    std::vector<std::int64_t> others = pages_.planes();
    std::erase_if(others, [&](std::int64_t page) { return is_taken_[page]; });
    if (!all.empty() && !others.empty()) {
      all.push_back({others});
    }
    return all;
  }

 private:
  /// Finds the name by which the XML refers to this file. If the XML names only one file, that is
  /// this file, even if it has been renamed since.
  void find_own_name() {
    std::set<std::string> names;
    for (const pugi::xml_node image : images_) {
      for (const pugi::xml_node block : ome_children(ome_child(image, "Pixels"), "TiffData")) {
        names.emplace(ome_child(block, "UUID").attribute("FileName").value());
      }
    }
    own_name_ = names.size() == 1 ? *names.begin()
                                  : std::filesystem::path(file_.name()).filename().string();
  }

  bool is_in_another_file(pugi::xml_node block) const {
    const pugi::xml_node uuid = ome_child(block, "UUID");
    if (uuid.empty() || (!uuid_.empty() && uuid.child_value() == uuid_)) {
      return false;
    }
    return uuid.attribute("FileName").value() != own_name_;
  }

  bool is_elsewhere(const XmlNodes& blocks) const {
    const auto is_foreign = [&](pugi::xml_node block) { return is_in_another_file(block); };
    const auto foreign = std::ranges::find_if(blocks, is_foreign);
    if (foreign != blocks.end() && !std::ranges::all_of(blocks, is_foreign)) {
      refuse(file_,
             fmt::format("OME planes in other files, such as {:?},",
                         ome_child(*foreign, "UUID").attribute("FileName").value()),
             "bfconvert IN OUT.ome.tif");
    }
    return foreign != blocks.end();
  }

  std::optional<Series> read_series(pugi::xml_node pixels, XmlNodes blocks) {
    if (blocks.empty()) {
      blocks.emplace_back();
    }
    const std::int64_t first_page = ome_count(blocks.front(), "IFD", 0);
    if (!is_free(first_page)) {
      return std::nullopt;
    }
    const Page& first = pages_.all()[first_page];
    const std::vector<Axis> dimensions = ome_dimensions(pixels, first.bands);
    const std::optional<std::int64_t> count = page_count_of(dimensions);
    if (dimensions.empty() || !count || *count > std::ssize(is_taken_) ||
        first.size() != Size{ome_count(pixels, "SizeX", 0), ome_count(pixels, "SizeY", 0)}) {
      return std::nullopt;
    }
    std::vector<std::int64_t> pages(*count, -1);
    const auto place = [&](pugi::xml_node block) { return place_pages(block, dimensions, pages); };
    if (!std::ranges::all_of(blocks, place) || std::ranges::min(pages) < 0 ||
        !are_alike(pages_, pages)) {
      return std::nullopt;
    }
    Series series = arrange_series(dimensions, pages);
    series.bands = ome_bands(pixels, series.channels * first.bands);
    series.pixel_size = ome_pixel_size(pixels);
    series.significant_bits = pixels.attribute("SignificantBits").as_int();
    series.ome_planes = ome_planes(pixels, dimensions, pages);
    return series;
  }

  /// Enters the pages that a TiffData names into `pages`, which is in the order of `dimensions`.
  bool place_pages(pugi::xml_node block, const std::vector<Axis>& dimensions,
                   std::vector<std::int64_t>& pages) {
    const std::int64_t start = ome_index(block, "First", dimensions).value_or(-1);
    if (start < 0) {
      return false;
    }
    const std::int64_t rest = std::ssize(pages) - start;
    const std::int64_t usual_count = block.attribute("IFD").empty() ? rest : 1;
    const std::int64_t count =
        ome_count(block, "PlaneCount", ome_count(block, "NumPlanes", usual_count));
    std::int64_t page = ome_count(block, "IFD", 0);
    for (std::int64_t index = start; index < start + std::min(count, rest); ++index, ++page) {
      if (!is_free(page)) {
        return false;
      }
      is_taken_[page] = true;
      if (std::exchange(pages[index], page) >= 0) {
        return false;
      }
    }
    return true;
  }

  bool is_free(std::int64_t page) const {
    return page >= 0 && page < std::ssize(is_taken_) && !is_taken_[page] &&
           pages_.all()[page].role != Page::Role::mask;
  }

  const storage::File& file_;
  const Pages& pages_;
  XmlNodes images_;
  Blob document_;
  std::string uuid_;
  std::string own_name_;
  std::vector<bool> is_taken_;
};

}  // namespace

bool is_ome_xml(std::string_view description) {
  const std::size_t end = description.find_last_not_of(" \t\r\n");
  return description.substr(0, end + 1).ends_with("OME>") ||
         (description.starts_with('<') && description.find("<OME ") != std::string::npos);
}

Contents read_ome_contents(const storage::File& file, const Pages& pages, std::string_view xml) {
  pugi::xml_document document;
  Contents contents{.convention = Convention::ome};
  if (document.load_buffer(xml.data(), xml.size())) {
    unify_ome_namespaces(document);
    contents.series = OmeReader(file, pages, document.document_element()).read();
  }
  if (contents.series.empty()) {
    contents.series = {{pages.planes()}};
    contents.unread_metadata = {"OME-XML, which does not describe its pages,"};
  }
  return contents;
}

}  // namespace millrace::formats::tiff
