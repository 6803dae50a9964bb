#include <fmt/format.h>
#include <pugixml.hpp>

#include <algorithm>
#include <bit>
#include <set>
#include <sstream>
#include <string_view>
#include <vector>

#include "formats/tiff/metadata_tags.hpp"
#include "formats/tiff/plane_plan.hpp"
#include "formats/tiff/series.hpp"

namespace millrace::formats::tiff {
namespace {

/// Selects elements in reverse document order, so that each can be removed before any element that
/// contains it.
std::vector<pugi::xml_node> select_elements(pugi::xml_node root, const std::string& xpath) {
  pugi::xpath_node_set selected = root.select_nodes(xpath.c_str());
  selected.sort(true);
  std::vector<pugi::xml_node> elements;
  for (const pugi::xpath_node& each : selected) {
    elements.push_back(each.node());
  }
  return elements;
}

void append_elements(pugi::xml_node parent, std::string_view elements) {
  parent.append_buffer(elements.data(), elements.size(), pugi::parse_default, pugi::encoding_utf8);
}

/// Adds a kept element's children to `to`, before and after those that it has, as they lay around
/// the kept child named `placeholder`. `to` also takes the namespace declarations that it lacks.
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

/// Removes all the elements that an XPath selects.
void remove_elements(pugi::xml_node root, const std::string& xpath) {
  for (const pugi::xml_node element : select_elements(root, xpath)) {
    element.parent().remove_child(element);
  }
}

/// Removes the elements that refer to an ID which the document no longer has.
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

template <typename Value>
void add_attribute(pugi::xml_node node, const std::string& name, const Value& value) {
  node.append_attribute(name.c_str()) = fmt::format("{}", value).c_str();
}

std::string_view ome_type_name(SampleType type) {
  return traits(type).is_float ? traits(type).opencl_name : traits(type).name;
}

/// The Z and T axes, the fastest first. Planes without axes count as Z.
std::vector<Axis> ome_axes(const PlaneGroup& group) {
  std::vector<Axis> axes(group.axes.rbegin(), group.axes.rend());
  if (axes.empty()) {
    axes = {{'Z', group.planes}};
  }
  for (const char name : {'Z', 'T'}) {
    if (std::ranges::count(axes, name, &Axis::name) == 0) {
      axes.push_back({name});
    }
  }
  return axes;
}

void add_ome_axes(pugi::xml_node pixels, const std::vector<Axis>& axes) {
  std::string order = "XYC";
  for (const Axis& axis : axes) {
    order += axis.name;
    add_attribute(pixels, fmt::format("Size{}", axis.name), axis.size);
    const std::string step = axis.name == 'Z' ? "PhysicalSizeZ" : "TimeIncrement";
    if (axis.step) {
      add_attribute(pixels, step, *axis.step);
    }
    if (axis.step && !axis.unit.empty()) {
      add_attribute(pixels, step + "Unit", axis.unit);
    }
  }
  add_attribute(pixels, "DimensionOrder", order);
}

/// Whether the band metadata can be written as that of `channels` OME channels. The bands of an RGB
/// channel must all agree.
bool describes_channels(const ImageInfo& info, int channels) {
  const std::vector<BandMetadata>& bands = info.metadata.bands;
  return !bands.empty() &&
         (std::ssize(bands) == channels || std::ranges::count(bands, bands.front()) == info.bands);
}

/// Adds the Channel elements, and returns their number.
int add_ome_channels(pugi::xml_node pixels, const ImageInfo& info, std::size_t image) {
  const int channels = has_a_page_for_each_band(info) ? info.bands : 1;
  for (int index = 0; index < channels; ++index) {
    const pugi::xml_node channel = pixels.append_child("Channel");
    add_attribute(channel, "ID", fmt::format("Channel:{}:{}", image, index));
    add_attribute(channel, "SamplesPerPixel", info.bands / channels);
    if (!describes_channels(info, channels)) {
      continue;
    }
    const BandMetadata& band = info.metadata.bands[index];
    if (!band.name.empty()) {
      add_attribute(channel, "Name", band.name);
    }
    for (const auto& [name, value] : band.channel) {
      add_attribute(channel, name, value);
    }
    append_elements(channel, band.channel_elements);
  }
  return channels;
}

void add_ome_pixels(pugi::xml_node pixels, const ImageInfo& info) {
  add_attribute(pixels, "Type", ome_type_name(info.type));
  if (const std::optional<int> bits = significant_bits_of(info)) {
    add_attribute(pixels, "SignificantBits", *bits);
  }
  add_attribute(pixels, "BigEndian", std::endian::native == std::endian::big);
  add_attribute(pixels, "Interleaved", !has_a_page_for_each_band(info));
  add_attribute(pixels, "SizeX", info.size.width);
  add_attribute(pixels, "SizeY", info.size.height);
  add_attribute(pixels, "SizeC", info.bands);
  if (const std::optional<PixelSize> size = info.metadata.pixel_size) {
    add_attribute(pixels, "PhysicalSizeX", size->width_um);
    add_attribute(pixels, "PhysicalSizeXUnit", "µm");
    add_attribute(pixels, "PhysicalSizeY", size->height_um);
    add_attribute(pixels, "PhysicalSizeYUnit", "µm");
  }
}

/// Adds attributes such as TheZ or FirstZ.
void add_ome_indices(pugi::xml_node node, const std::string& prefix, const std::vector<Axis>& axes,
                     std::int64_t plane, int channel) {
  add_attribute(node, prefix + 'C', channel);
  for (const Axis& axis : axes) {
    add_attribute(node, prefix + axis.name, plane % axis.size);
    plane /= axis.size;
  }
}

/// Adds the TiffData elements, which map planes to pages from `page` on. The first channel of each
/// plane is followed by `mask_pages` masks. Returns the page after the group's last.
std::int64_t add_tiff_data(pugi::xml_node pixels, const PlaneGroup& group, int channels,
                           int mask_pages, std::int64_t page) {
  if (mask_pages == 0) {
    const pugi::xml_node data = pixels.append_child("TiffData");
    add_attribute(data, "IFD", page);
    add_attribute(data, "PlaneCount", group.planes * channels);
    return page + group.planes * channels;
  }
  const std::vector<Axis> axes = ome_axes(group);
  for (std::int64_t plane = 0; plane < group.planes; ++plane) {
    for (int channel = 0; channel < channels; ++channel) {
      const pugi::xml_node data = pixels.append_child("TiffData");
      add_ome_indices(data, "First", axes, plane, channel);
      add_attribute(data, "IFD", page);
      add_attribute(data, "PlaneCount", 1);
      page += channel == 0 ? 1 + mask_pages : 1;
    }
  }
  return page;
}

void add_plane_elements(pugi::xml_node pixels, const PlaneGroup& group, int channels) {
  const std::vector<Axis> axes = ome_axes(group);
  for (std::int64_t plane = 0; plane < std::ssize(group.ome_planes); ++plane) {
    const std::vector<Properties>& bands = group.ome_planes[plane];
    for (int channel = 0; channel < channels && channel < std::ssize(bands); ++channel) {
      if (bands[channel].empty()) {
        continue;
      }
      const pugi::xml_node element = pixels.append_child("Plane");
      add_ome_indices(element, "The", axes, plane, channel);
      for (const auto& [name, value] : bands[channel]) {
        add_attribute(element, name, value);
      }
    }
  }
}

/// Builds the document image by image, and then adds what the input's document had around them.
class OmeWriter {
 public:
  OmeWriter() {
    const std::string schema = "http://www.openmicroscopy.org/Schemas/OME/2016-06";
    const pugi::xml_node declaration = document_.append_child(pugi::node_declaration);
    add_attribute(declaration, "version", "1.0");
    add_attribute(declaration, "encoding", "UTF-8");
    root_ = document_.append_child("OME");
    add_attribute(root_, "xmlns", schema);
    add_attribute(root_, "xmlns:xsi", "http://www.w3.org/2001/XMLSchema-instance");
    add_attribute(root_, "xsi:schemaLocation", fmt::format("{0} {0}/ome.xsd", schema));
    add_attribute(root_, "Creator", "Millrace");
  }

  void add_image(const PlaneGroup& group, int mask_pages) {
    const Metadata& metadata = group.info.metadata;
    pugi::xml_document kept;
    append_elements(kept, metadata.ome.image.text());
    const std::size_t index = image_ids_.size();
    pugi::xml_node image = root_.append_child("Image");
    add_attribute(image, "ID", unused_id(kept.first_child().attribute("ID").value()));
    if (!metadata.name.empty()) {
      add_attribute(image, "Name", metadata.name);
    }
    const pugi::xml_node pixels = image.append_child("Pixels");
    add_attribute(pixels, "ID", fmt::format("Pixels:{}", index));
    add_ome_pixels(pixels, group.info);
    add_ome_axes(pixels, ome_axes(group));
    const int channels = add_ome_channels(pixels, group.info, index);
    next_page_ = add_tiff_data(pixels, group, channels, mask_pages, next_page_);
    add_plane_elements(pixels, group, channels);
    if (!metadata.ome.image.empty()) {
      surround_with_kept(image, kept.first_child(), "Pixels");
      compare_with_input(pixels, kept.first_child().child("Pixels"), metadata.ome);
    }
  }

  std::string finish() {
    if (!kept_document_.empty()) {
      pugi::xml_document kept;
      append_elements(kept, kept_document_.text());
      surround_with_kept(root_, kept.first_child(), "Image");
      // Bio-Formats lists the sizes of the input's levels under this name.
      outdated_.insert(
          "StructuredAnnotations/*[@Namespace='openmicroscopy.org/PyramidResolution']");
      for (const std::string& xpath : outdated_) {
        remove_elements(root_, xpath);
      }
    }
    remove_dangling_references(root_);
    std::ostringstream text;
    document_.save(text, "", pugi::format_raw);
    return text.str();
  }

 private:
  /// Reserves an ID for an image. It keeps `wanted` if that is free, since a plate's wells refer to
  /// images by the input's IDs.
  std::string unused_id(std::string wanted) {
    for (std::size_t number = image_ids_.size();
         wanted.empty() || !image_ids_.insert(wanted).second; ++number) {
      wanted = fmt::format("Image:{}", number);
    }
    return wanted;
  }

  /// Records which of the input's elements the job has made false, and keeps the spacing of axes
  /// that have only one plane.
  void compare_with_input(pugi::xml_node pixels, pugi::xml_node input, const OmeElements& ome) {
    kept_document_ = ome.document;
    if (ome.geometry_changed) {
      outdated_.insert("ROI");
    }
    for (const char axis : {'C', 'Z', 'T'}) {
      const std::string size = std::string("Size") + axis;
      if (pixels.attribute(size.c_str()).as_llong() != input.attribute(size.c_str()).as_llong(1)) {
        outdated_.insert(fmt::format("ROI[.//@The{}]", axis));
        outdated_.insert(fmt::format("StructuredAnnotations//ModuloAlong{}", axis));
      }
    }
    for (const char* name :
         {"PhysicalSizeZ", "PhysicalSizeZUnit", "TimeIncrement", "TimeIncrementUnit"}) {
      if (pixels.attribute(name).empty()) {
        pixels.append_copy(input.attribute(name));
      }
    }
  }

  pugi::xml_document document_;
  pugi::xml_node root_;
  std::int64_t next_page_ = 0;
  std::set<std::string> image_ids_;
  Blob kept_document_;
  std::set<std::string> outdated_;  ///< The XPaths of the input's elements that must be removed.
};

}  // namespace

std::string ome_description(const Stack& stack,
                            const std::function<int(const ImageInfo&)>& levels_of) {
  OmeWriter writer;
  for (const PlaneGroup& group : stack.groups) {
    writer.add_image(group, group.info.masked ? levels_of(group.info) : 0);
  }
  return writer.finish();
}

}  // namespace millrace::formats::tiff
