#include <pugixml.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <map>
#include <set>
#include <sstream>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "core/image_info.hpp"
#include "core/text.hpp"
#include "formats/tiff/driver.hpp"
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

/// Where another file of the image lies. Its name is from the XML, so it must not leave the folder.
storage::Location other_file(const storage::File& file,
                             const std::optional<storage::Location>& location,
                             const std::string& name) {
  const std::filesystem::path path = name;
  if (!location || name.empty() || path.is_absolute() || is_url(name) ||
      std::ranges::count(path, "..") > 0) {
    file.fail("its OME-XML names the file {:?}, which is not in its folder", name);
  }
  return location->beside(name);
}

/// The OME-XML of a metadata file, which is an OME-TIFF or only that XML.
std::string ome_xml_in(storage::File file) {
  constexpr std::int64_t most_bytes = 256 * mib;
  if (!recognises(file)) {
    return file.peek(0, std::min(file.size_bytes(), most_bytes));
  }
  const IfdReader tiff(std::move(file));
  return Ifd(tiff).text(TIFFTAG_IMAGEDESCRIPTION);
}

class OmeReader {
 public:
  /// `uuid` is that of `file`.
  OmeReader(const storage::File& file, const Pages& pages, pugi::xml_node root, std::string uuid)
      : file_(file),
        pages_(pages),
        images_(ome_children(root, "Image")),
        document_(ome_document_elements(root)),
        uuid_(std::move(uuid)) {
    find_own_name();
  }

  /// The names of the files in which read() has found further planes, in the order of their pages.
  const std::vector<std::string>& other_files() const { return other_files_; }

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
    std::erase_if(others, [&](std::int64_t page) { return taken_.contains(page); });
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
    return !blocks.empty() && std::ranges::all_of(blocks, [&](pugi::xml_node block) {
      return is_in_another_file(block);
    });
  }

  /// The first page of a TiffData, numbered as in Series::pages, or a negative number.
  std::int64_t first_page_of(pugi::xml_node block) {
    const std::int64_t page = ome_count(block, "IFD", 0);
    if (page < 0 || page >= max_pages) {
      return -1;
    }
    if (!is_in_another_file(block)) {
      return page;
    }
    const std::string name = ome_child(block, "UUID").attribute("FileName").value();
    const auto [entry, is_new] = file_numbers_.try_emplace(name, std::ssize(other_files_) + 1);
    if (is_new) {
      other_files_.push_back(name);
    }
    return entry->second * max_pages + page;
  }

  std::optional<Series> read_series(pugi::xml_node pixels, XmlNodes blocks) {
    if (blocks.empty()) {
      blocks.emplace_back();
    }
    const auto is_foreign = [&](pugi::xml_node block) { return is_in_another_file(block); };
    const std::int64_t first_page = first_page_of(*std::ranges::find_if_not(blocks, is_foreign));
    const std::int64_t most_pages =
        std::ranges::any_of(blocks, is_foreign) ? max_pages : std::ssize(pages_.all());
    if (!is_free(first_page)) {
      return std::nullopt;
    }
    const Page& first = pages_.all()[first_page];
    const std::vector<Axis> dimensions = ome_dimensions(pixels, first.bands);
    const std::optional<std::int64_t> count = page_count_of(dimensions);
    if (dimensions.empty() || !count || *count > most_pages ||
        first.size() != Size{ome_count(pixels, "SizeX", 0), ome_count(pixels, "SizeY", 0)}) {
      return std::nullopt;
    }
    std::vector<std::int64_t> pages(*count, -1);
    const auto place = [&](pugi::xml_node block) { return place_pages(block, dimensions, pages); };
    const auto is_alike = [&](std::int64_t page) {
      return page >= max_pages || (page >= 0 && pages_.all()[page].matches(first));
    };
    if (!std::ranges::all_of(blocks, place) || !std::ranges::all_of(pages, is_alike)) {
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
    std::int64_t page = first_page_of(block);
    for (std::int64_t index = start; index < start + std::min(count, rest); ++index, ++page) {
      if (!is_free(page) || (index > start && page % max_pages == 0)) {
        return false;
      }
      taken_.insert(page);
      if (std::exchange(pages[index], page) >= 0) {
        return false;
      }
    }
    return true;
  }

  bool is_free(std::int64_t page) const {
    const bool is_here =
        page >= 0 && page < std::ssize(pages_.all()) && pages_.all()[page].role != Page::Role::mask;
    return (is_here || page >= max_pages) && !taken_.contains(page) &&
           std::ssize(taken_) < max_pages;
  }

  const storage::File& file_;
  const Pages& pages_;
  XmlNodes images_;
  Blob document_;
  std::string uuid_;
  std::string own_name_;
  std::set<std::int64_t> taken_;
  std::vector<std::string> other_files_;
  std::map<std::string, std::int64_t> file_numbers_;  ///< Their places in that list, from 1.
};

}  // namespace

bool is_ome_xml(std::string_view description) {
  const std::size_t end = description.find_last_not_of(" \t\r\n");
  return description.substr(0, end + 1).ends_with("OME>") ||
         (description.starts_with('<') && description.find("<OME ") != std::string::npos);
}

Contents read_ome_contents(const storage::File& file, const Pages& pages, std::string_view xml,
                           const std::optional<storage::Location>& location) {
  pugi::xml_document document;
  const auto load = [&](std::string_view text) {
    if (!document.load_buffer(text.data(), text.size())) {
      document.reset();
    }
    unify_ome_namespaces(document);
  };
  load(xml);
  const std::string uuid = document.document_element().attribute("UUID").value();
  std::optional<storage::Location> metadata;
  if (const pugi::xml_node pointer = ome_child(document.document_element(), "BinaryOnly")) {
    metadata = other_file(file, location, pointer.attribute("MetadataFile").value());
    if (std::optional<storage::File> found = metadata->open_if_present()) {
      load(ome_xml_in(std::move(*found)));
    }
  }

  Contents contents{.convention = Convention::ome};
  OmeReader reader(file, pages, document.document_element(), uuid);
  contents.series = reader.read();
  if (!contents.series.empty()) {
    for (const std::string& name : reader.other_files()) {
      contents.other_files.push_back(other_file(file, location, name));
    }
    if (metadata) {
      contents.other_files.push_back(*metadata);
      contents.revision = Revision::second;
    }
  }
  if (contents.series.empty()) {
    contents.series = {{pages.planes()}};
    contents.unread_metadata = {"OME-XML, which does not describe its pages,"};
  }
  return contents;
}

}  // namespace millrace::formats::tiff
