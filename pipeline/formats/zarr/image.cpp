#include "formats/zarr/image.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <map>
#include <utility>

#include "core/text.hpp"
#include "formats/tiff/series.hpp"

namespace millrace::formats::zarr {
namespace {

using Unit = std::pair<std::string_view, std::string_view>;
constexpr auto units = std::to_array<Unit>({
    {"kilometer", "km"},   {"meter", "m"},       {"decimeter", "dm"},  {"centimeter", "cm"},
    {"millimeter", "mm"},  {"micrometer", "µm"}, {"nanometer", "nm"},  {"angstrom", "Å"},
    {"picometer", "pm"},   {"inch", "in"},       {"foot", "ft"},       {"day", "d"},
    {"hour", "h"},         {"minute", "min"},    {"second", "s"},      {"millisecond", "ms"},
    {"microsecond", "µs"}, {"nanosecond", "ns"}, {"picosecond", "ps"},
});

/// What a dimension stands for.
struct Dimension {
  char role = '?';  ///< 'X', 'Y', 'C', 'Z', 'T', or '?' if that is unknown.
  std::optional<double> step;
  std::string unit;
};

char role_of(const std::string& name) {
  static const std::map<std::string, char> roles{
      {"x", 'X'},         {"col", 'X'},  {"column", 'X'}, {"row", 'Y'},      {"lon", 'X'},
      {"longitude", 'X'}, {"y", 'Y'},    {"lat", 'Y'},    {"latitude", 'Y'}, {"c", 'C'},
      {"channel", 'C'},   {"band", 'C'}, {"z", 'Z'},      {"depth", 'Z'},    {"level", 'Z'},
      {"t", 'T'},         {"time", 'T'}};
  const auto found = roles.find(lower_case(name));
  return found == roles.end() ? '?' : found->second;
}

/// The dimensions of an array outside OME-Zarr, from their names or else from their sizes.
std::vector<Dimension> guess_dimensions(const Array& array) {
  constexpr std::int64_t most_colours = 4;
  const std::size_t count = array.shape.size();
  std::string roles(count, '?');
  std::ranges::transform(array.dimension_names, roles.begin(), role_of);
  if (roles.find('X') == std::string::npos || roles.find('Y') == std::string::npos) {
    const bool ends_in_colours = count > 2 && array.shape.back() <= most_colours;
    std::string last = count == 5 && array.dimension_names.empty() ? "TCZYX" : "YX";
    last = ends_in_colours ? "YXC" : last;
    roles.replace(count - std::min(last.size(), count), count, last, 0, count);
  }
  std::vector<Dimension> dimensions;
  for (const char role : roles) {
    dimensions.push_back({role});
  }
  return dimensions;
}

/// Multiplies the steps by a list of OME's transformations. Returns whether any of them shifts.
bool apply_scales(const Node& group, const Json& transformations,
                  std::vector<Dimension>& dimensions) {
  bool shifts = false;
  for (const Json& transformation : transformations) {
    const Json& scale = member(transformation, "scale");
    if (!scale.is_null() && scale.size() != dimensions.size()) {
      group.fail("a scale of {} numbers contradicts the {} axes", scale.size(), dimensions.size());
    }
    for (std::size_t index = 0; index < scale.size(); ++index) {
      dimensions[index].step = dimensions[index].step.value_or(1) * scale.at(index).get<double>();
    }
    for (const Json& shift : member(transformation, "translation")) {
      shifts = shifts || shift != 0;
    }
  }
  return shifts;
}

std::vector<Dimension> dimensions_of(const Json& multiscale) {
  // Before version 0.3 there were always five, and in that version an axis was only a name.
  const Json axes = multiscale.value("axes", Json::array({"t", "c", "z", "y", "x"}));
  const std::map<Json, char> roles_of_types{{"time", 'T'}, {"channel", 'C'}};
  std::vector<Dimension> dimensions;
  std::string spatial = "ZYX";
  for (const Json& axis : axes) {
    const Json& type = member(axis, "type");
    const Json& unit = member(axis, "unit");
    dimensions.push_back({roles_of_types.contains(type)
                              ? roles_of_types.at(type)
                              : role_of(axis.is_string() ? axis : axis.at("name")),
                          std::nullopt, unit.is_string() ? symbol_of_unit(unit) : ""});
  }
  // Axes of space may have any names, and are then in the usual order.
  for (std::size_t index = dimensions.size(); index-- > 0 && !spatial.empty(); spatial.pop_back()) {
    if (dimensions[index].role == '?' && member(axes[index], "type") == "space") {
      dimensions[index].role = spatial.back();
    }
  }
  return dimensions;
}

SampleType sample_type_of(const Array& array) {
  for (const SampleTraits& each : sample_types()) {
    if (each.bytes == array.sample_bytes && each.name.starts_with(array.sample_kind)) {
      return each.type;
    }
  }
  return array.sample_bytes == 2 ? SampleType::uint16 : SampleType::float64;
}

/// The axes that have several positions. Empty unless they are z, t, or one of each.
std::vector<Axis> stack_axes(std::vector<Axis> axes) {
  std::erase_if(axes, [](const Axis& axis) { return axis.size == 1; });
  const auto count_of = [&](char name) { return std::ranges::count(axes, name, &Axis::name); };
  // One further axis beside time, such as a pressure, serves as depth.
  if (axes.size() == 2 && count_of('T') == 1) {
    axes[axes[0].name == 'T' ? 1 : 0].name = 'Z';
  }
  return count_of('?') == 0 && count_of('Z') < 2 && count_of('T') < 2 ? axes : std::vector<Axis>();
}

void assign_dimensions(const Node& node, const std::vector<Dimension>& dimensions, Image& image) {
  const Shape& shape = image.array.shape;
  const auto count_of = [&](char role) {
    return std::ranges::count(dimensions, role, &Dimension::role);
  };
  if (dimensions.size() != shape.size()) {
    node.fail("its {} dimensions contradict the image's {} axes", shape.size(), dimensions.size());
  }
  if (count_of('X') != 1 || count_of('Y') != 1 || count_of('C') > 1) {
    node.fail("an image needs one x axis, one y axis and at most one axis of channels");
  }
  Shape counts;
  std::vector<Axis> axes;
  for (std::size_t index = 0; index < shape.size(); ++index) {
    const auto& [role, step, unit] = dimensions[index];
    if (role == 'X' || role == 'Y') {
      (role == 'X' ? image.x : image.y) = index;
    } else if (role == 'C') {
      image.bands = index;
    } else {
      image.across_planes.push_back(index);
      counts.push_back(shape[index]);
      const bool has_step = !unit.empty() && step > 0;
      axes.push_back({role, shape[index], has_step ? step : std::nullopt, has_step ? unit : ""});
    }
  }
  image.planes.count = product_of(counts);
  if (image.planes.count > max_planes) {
    node.fail("it has more than the limit of {} planes", max_planes);
  }
  if (std::vector<Axis> named = stack_axes(std::move(axes)); !named.empty()) {
    image.planes.series = {{image.planes.count, std::move(named)}};
  }
}

Image image_of_array(const Node& node, std::vector<Dimension> dimensions = {}) {
  Image image{node.folder, Array::of(node)};
  const Array& array = image.array;
  dimensions = dimensions.empty() ? guess_dimensions(array) : dimensions;
  assign_dimensions(node, dimensions, image);
  ImageInfo& info = image.header.info;
  info.size = {array.shape[image.x], array.shape[image.y]};
  info.bands = static_cast<int>(
      std::min<std::int64_t>(image.bands ? array.shape[*image.bands] : 1, INT32_MAX));
  if (std::max(info.size.width, info.size.height) > max_side_px || info.size.area() > max_area_px ||
      info.bands > max_bands) {
    node.fail("it has {}x{} pixels of {} bands; the limits are {} a side, {} in all and {} bands",
              info.size.width, info.size.height, info.bands, max_side_px, max_area_px, max_bands);
  }
  info.type = sample_type_of(array);
  info.white = default_white(info.type);
  info.kind = ImageKind::measurement;
  info.revision = Revision::second;
  info.metadata.is_array = true;
  info.metadata.bands.resize(info.bands);
  if (image.bands == array.shape.size() - 1 && (info.bands == 3 || info.bands == 4)) {
    info.colour = Colour::rgb;
  }
  const auto length_um = [&](std::size_t index) {
    return dimensions[index].step.value_or(0) * length_of_unit(dimensions[index].unit).value_or(0);
  };
  if (length_um(image.x) > 0 && length_um(image.y) > 0) {
    info.metadata.pixel_size = {length_um(image.x), length_um(image.y)};
  }
  image.header.format = fmt::format("Zarr {}", node.version);
  constexpr std::array names{"blosc", "gzip", "zlib", "zstd"};
  image.header.compression = "none";
  for (const Codec codec : array.codecs) {
    image.header.compression =
        codec == Codec::crc32c ? image.header.compression : names.at(static_cast<int>(codec));
  }
  return image;
}

/// In Zarr 3, xarray writes a real number as the base64 of a double.
std::optional<double> fill_value_of(const Json& value) {
  if (const std::string bytes = value.is_string() ? from_base64(value) : "";
      bytes.size() == sizeof(double)) {
    double number = 0;
    std::memcpy(&number, bytes.data(), sizeof number);
    return number;
  }
  return value.is_number() || value == "NaN" ? std::optional(number_of(value)) : std::nullopt;
}

/// Reads the attributes of the CF conventions, which xarray writes.
void read_cf_attributes(const Node& node, Header& header) {
  const Json& attributes = node.attributes;
  const bool is_of_xarray = node.version == 2 && attributes.contains("_ARRAY_DIMENSIONS");
  header.info.nodata = fill_value_of(member(attributes, "missing_value"));
  if (const std::optional<double> fill = fill_value_of(
          is_of_xarray ? member(node.document, "fill_value") : member(attributes, "_FillValue"))) {
    header.info.nodata = std::isnan(*fill) ? header.info.nodata.value_or(*fill) : *fill;
  }
  for (BandMetadata& band : header.info.metadata.bands) {
    band.scale = attributes.contains("scale_factor") ? number_of(attributes["scale_factor"]) : 1;
    band.offset = attributes.contains("add_offset") ? number_of(attributes["add_offset"]) : 0;
    band.unit = member(attributes, "units").is_string() ? attributes["units"] : "";
  }
  if (attributes.contains("grid_mapping") || attributes.contains("_CRS")) {
    header.unread_metadata.emplace_back("georeferencing");
  }
}

void read_channels(const Json& channels, ImageInfo& info) {
  for (int index = 0; index < info.bands && std::ssize(channels) == info.bands; ++index) {
    BandMetadata& band = info.metadata.bands[index];
    const Json& label = member(channels.at(index), "label");
    const Json& colour = member(channels.at(index), "color");
    band.name = label.is_string() ? label : "";
    if (colour.is_string()) {
      const auto rgb = std::strtoul(colour.get<std::string>().c_str(), nullptr, 16);
      const auto part = [&](int shift) { return static_cast<std::uint8_t>(rgb >> shift); };
      band.channel = tiff::ome_colour(part(16), part(8), part(0));
    }
  }
}

void read_own_attributes(const Node& group, ImageInfo& info) {
  const Json& own = member(group.attributes, own_attributes);
  if (own.is_null()) {
    return;
  }
  if (own.at("version") != 1) {
    group.fail("a later release of Millrace has written it");
  }
  if (own.at("bands").size() != info.metadata.bands.size()) {
    return;  // Another program has changed the channels.
  }
  if (own.at("kind") == "picture") {
    info.kind = ImageKind::picture;
  }
  const int colours = own.at("colours");
  if (colours > 1 && colours <= info.bands) {
    info.colour = colours == 3 ? Colour::rgb : Colour::cmyk;
  }
  if (const int band = own.value("alpha", -1); band > 0 && band < info.bands) {
    info.alpha = Alpha{band, own.at("is_premultiplied")};
  }
  if (own.contains("nodata")) {
    info.nodata = number_of(own["nodata"]);
  }
  info.icc_profile = Blob(from_base64(own.value("icc_profile", "")));
  if (const Json& resolution = member(own, "resolution"); !resolution.is_null()) {
    info.metadata.set_resolution({resolution.at(0), resolution.at(1), resolution.at(2)});
  }
  info.white = own.at("white") > 0 ? own["white"].get<double>() : info.white;
  for (std::size_t index = 0; index < info.metadata.bands.size(); ++index) {
    BandMetadata& band = info.metadata.bands[index];
    const Json& stated = own["bands"].at(index);
    band.scale = stated.at("scale");
    band.offset = stated.at("offset");
    band.unit = stated.at("unit");
    band.channel = stated.at("has_colour") ? band.channel : Properties();
  }
}

Image image_of_multiscale(const Node& group, int level) {
  const Json& multiscale = group.ome().at("multiscales").at(0);
  const Json& datasets = multiscale.at("datasets");
  if (std::cmp_greater_equal(level, datasets.size())) {
    group.fail("level is {}, but it has {}, counted from 0", level, datasets.size());
  }
  std::vector<Dimension> dimensions = dimensions_of(multiscale);
  std::vector<Dimension> of_first = dimensions;
  const char* const key = "coordinateTransformations";
  const bool is_shifted = apply_scales(group, member(datasets.at(0), key), of_first);
  apply_scales(group, member(datasets.at(level), key), dimensions);
  const bool is_all_shifted = apply_scales(group, member(multiscale, key), dimensions);

  Image image = image_of_array(group.child(datasets.at(level).at("path")), dimensions);
  // Version 0.2 has a folder for each index of a chunk, though its arrays may not say so.
  std::error_code absent;
  if (const std::filesystem::path& folder = image.folder.path();
      member(multiscale, "version") == "0.2" &&
      (is_url(folder.native()) || is_directory(folder / "0", absent))) {
    image.array.key_separator = "/";
  }
  Header& header = image.header;
  constexpr std::size_t most_levels = 256;
  for (std::size_t index = 0; index < std::min(datasets.size(), most_levels) && datasets.size() > 1;
       ++index) {
    header.levels.push_back(
        image_of_array(group.child(datasets.at(index).at("path")), dimensions).header.info.size);
  }
  header.format = "OME-" + header.format;
  header.info.colour = Colour::grey;
  header.info.metadata.name = member(multiscale, "name").is_string() ? multiscale["name"] : "";
  read_channels(member(member(group.ome(), "omero"), "channels"), header.info);
  read_own_attributes(group, header.info);
  if (group.ome().contains("image-label")) {
    header.info.kind = ImageKind::labels;
  }
  if (is_shifted || is_all_shifted) {
    header.unread_metadata.emplace_back("position");
  }
  if (Node::find(group.folder.inside("labels"))) {
    header.unread_metadata.emplace_back("label images, which `variable: labels/NAME` reads,");
  }
  return image;
}

[[noreturn]] void fail_to_choose(const Node& group, std::vector<std::string> names) {
  constexpr std::size_t most_names = 20;
  std::error_code unlisted;
  if (names.empty() && !is_url(group.folder.path().native())) {
    for (const auto& entry : std::filesystem::directory_iterator(group.folder.path(), unlisted)) {
      if (entry.is_directory(unlisted)) {
        names.push_back(entry.path().filename());
      }
    }
    std::ranges::sort(names);
  }
  const bool is_cut = names.size() > most_names;
  names.resize(std::min(names.size(), most_names));
  fail(ErrorKind::job,
       "{}: it is no single image; add one of its members to the path, or give it as the input's "
       "variable: {}{}",
       group.folder.name(), fmt::join(names, ", "), is_cut ? " and more" : "");
}

}  // namespace

Image Image::of(const Node& root, const ReadOptions& options) {
  Node node = options.variable.empty() ? root : root.child(options.variable);
  if (const std::vector<std::string> members = images_in(node); members.size() == 1) {
    node = node.child(members.front());
  }
  Image image = node.interpret([&] {
    if (!node.is_array && !node.ome().contains("multiscales")) {
      fail_to_choose(node, images_in(node));
    }
    if (!node.is_array) {
      return image_of_multiscale(node, options.level);
    }
    if (options.level > 0) {
      node.fail("level is {}, but an array has no levels", options.level);
    }
    Image plain = image_of_array(node);
    read_cf_attributes(node, plain.header);
    return plain;
  });
  image.header.info.kind = options.kind.value_or(image.header.info.kind);
  return image;
}

std::vector<std::string> images_in(const Node& node) {
  return node.interpret([&] {
    std::vector<std::string> paths;
    const auto add_fields = [&](const Node& well, const std::string& start) {
      for (const Json& field : member(member(well.ome(), "well"), "images")) {
        well.child(field.at("path"));
        paths.push_back(start + field["path"].get<std::string>());
      }
    };
    add_fields(node, "");
    for (const Json& well : member(member(node.ome(), "plate"), "wells")) {
      add_fields(node.child(well.at("path")), well["path"].get<std::string>() + '/');
    }
    if (paths.empty() && node.ome().contains("bioformats2raw.layout")) {
      while (std::ssize(paths) < max_planes &&
             Node::find(node.folder.inside(std::to_string(paths.size())))) {
        paths.push_back(std::to_string(paths.size()));
      }
    }
    return paths;
  });
}

std::string symbol_of_unit(const std::string& name) {
  const auto* found = std::ranges::find(units, name, &Unit::first);
  return std::string(found == units.end() ? "" : found->second);
}

std::string name_of_unit(const std::string& symbol) {
  const auto* found = std::ranges::find(units, symbol, &Unit::second);
  return std::string(found == units.end() ? "" : found->first);
}

}  // namespace millrace::formats::zarr
