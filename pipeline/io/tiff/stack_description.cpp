#include "io/tiff/stack_description.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>
#include <pugixml.hpp>
#include <sstream>
#include <vector>

#include "io/tiff/plane_plan.hpp"

namespace millrace::io::tiff {
namespace {

template <typename Value>
void add_attribute(pugi::xml_node node, const std::string& name, const Value& value) {
  node.append_attribute(name.c_str()) = fmt::format("{}", value).c_str();
}

std::string_view ome_type_name(SampleType type) {
  return traits(type).is_float ? traits(type).opencl_name : traits(type).name;
}

/// Depth and time, the fastest first. Pages with no stated meaning count as depths.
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

/// Returns how many there are.
int add_ome_channels(pugi::xml_node pixels, const ImageInfo& info, std::size_t image) {
  const int channels = has_a_page_for_each_band(info) ? info.bands : 1;
  for (int index = 0; index < channels; ++index) {
    const pugi::xml_node channel = pixels.append_child("Channel");
    add_attribute(channel, "ID", fmt::format("Channel:{}:{}", image, index));
    add_attribute(channel, "SamplesPerPixel", info.bands / channels);
    if (std::ssize(info.metadata.bands) != channels) {
      continue;
    }
    const BandMetadata& band = info.metadata.bands[index];
    if (!band.name.empty()) {
      add_attribute(channel, "Name", band.name);
    }
    for (const auto& [name, value] : band.channel) {
      add_attribute(channel, name, value);
    }
  }
  return channels;
}

void add_ome_pixels(pugi::xml_node pixels, const ImageInfo& info) {
  add_attribute(pixels, "Type", ome_type_name(info.type));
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

std::string ome_description(const Stack& stack) {
  const std::string schema = "http://www.openmicroscopy.org/Schemas/OME/2016-06";
  pugi::xml_document document;
  const pugi::xml_node declaration = document.append_child(pugi::node_declaration);
  add_attribute(declaration, "version", "1.0");
  add_attribute(declaration, "encoding", "UTF-8");
  pugi::xml_node root = document.append_child("OME");
  add_attribute(root, "xmlns", schema);
  add_attribute(root, "xmlns:xsi", "http://www.w3.org/2001/XMLSchema-instance");
  add_attribute(root, "xsi:schemaLocation", fmt::format("{0} {0}/ome.xsd", schema));
  add_attribute(root, "Creator", "Millrace");

  std::int64_t first_page = 0;
  for (std::size_t index = 0; index < stack.groups.size(); ++index) {
    const PlaneGroup& group = stack.groups[index];
    pugi::xml_node image = root.append_child("Image");
    add_attribute(image, "ID", fmt::format("Image:{}", index));
    if (!group.info.metadata.name.empty()) {
      add_attribute(image, "Name", group.info.metadata.name);
    }
    pugi::xml_node pixels = image.append_child("Pixels");
    add_attribute(pixels, "ID", fmt::format("Pixels:{}", index));
    add_ome_pixels(pixels, group.info);
    add_ome_axes(pixels, ome_axes(group));
    const std::int64_t pages = group.planes * add_ome_channels(pixels, group.info, index);
    const pugi::xml_node data = pixels.append_child("TiffData");
    add_attribute(data, "IFD", first_page);
    add_attribute(data, "PlaneCount", pages);
    first_page += pages;
  }
  std::ostringstream text;
  document.save(text, "", pugi::format_raw);
  return text.str();
}

std::string shape_description(const PlaneGroup& group, Size size) {
  nlohmann::ordered_json json;
  std::string names;
  for (const Axis& axis : group.axes) {
    json["shape"].push_back(axis.size);
    names += axis.name;
  }
  json["shape"].insert(json["shape"].end(), {size.height, size.width});
  json["axes"] = names + (group.info.bands > 1 ? "YXS" : "YX");
  if (group.info.bands > 1) {
    json["shape"].push_back(group.info.bands);
  }
  for (const Axis& axis : group.axes) {
    if (axis.step) {
      json["steps"][std::string{axis.name}] = {*axis.step, axis.unit};
    }
  }
  // A TIFF's text is ASCII.
  return json.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

}  // namespace

std::vector<std::string> stack_descriptions(const Stack& stack, Layout layout, int levels) {
  if (layout == Layout::ome) {
    return {ome_description(stack)};
  }
  const PlaneGroup& group = stack.groups.front();
  std::vector<std::string> descriptions;
  if (stack.groups.size() == 1 && !group.axes.empty() && !group.info.masked) {
    for (int level = 0; level < levels; ++level) {
      descriptions.push_back(shape_description(group, halved(group.info.size, level)));
    }
  }
  return descriptions;
}

}  // namespace millrace::io::tiff
