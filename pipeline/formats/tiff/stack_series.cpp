#include "formats/tiff/stack_series.hpp"

#include <tiff.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <utility>

#include "core/image_info.hpp"

namespace millrace::formats::tiff {
namespace {

/// What a description says, before it is compared with the pages.
struct DeclaredStack {
  std::vector<Axis> dimensions;  ///< From the slowest to the fastest.
  bool may_be_behind_one_page = false;
  std::optional<PixelSize> pixel_size;
  Convention convention = Convention::none;
  std::vector<BandMetadata> bands;
};

/// What follows `key` in `text`, up to one of `ends`. Empty if the key is not there.
std::string_view text_after(std::string_view text, std::string_view key, std::string_view ends) {
  const std::size_t found = text.find(key);
  text.remove_prefix(found == std::string::npos ? text.size() : found + key.size());
  return text.substr(0, text.find_first_of(ends));
}

/// ImageJ's units are free text.
std::string as_ome_unit(std::string_view unit) {
  if (unit.starts_with("micron") || unit == "um" || unit == R"(\u00B5m)" || unit == "\xB5m") {
    return "µm";
  }
  if (unit == "inch") {
    return "in";
  }
  if (unit == "msec") {
    return "ms";
  }
  return unit == "sec" ? "s" : std::string(unit);
}

/// In pixels a unit, or 0. libtiff would round it to a float.
double exact_resolution(const Container& tiff, const RawDirectory& directory, std::uint16_t tag) {
  const TagValues rational = directory.values(tag);
  if (rational.count == 0 || rational.value_bytes != 8) {
    return 0;
  }
  const std::vector<std::uint64_t> terms = TagValues{rational.offset, 2, 4}.read(tiff, 0, 2);
  return terms[1] == 0 ? 0 : static_cast<double>(terms[0]) / static_cast<double>(terms[1]);
}

/// The brightest colour of a LUT of 256 reds, 256 greens and 256 blues.
BandMetadata band_with_lut(const Container& tiff, const TagValues& lut) {
  constexpr std::int64_t entries = 256;
  const std::vector<std::uint64_t> values = lut.read(tiff, 0, 3 * entries);
  const auto last = [&](int colour) {
    return static_cast<std::uint8_t>(values[(colour + 1) * entries - 1] >>
                                     (8 * lut.value_bytes - 8));
  };
  return {.channel = ome_colour(last(0), last(1), last(2))};
}

/// ImageJ keeps the LUTs of a composite in a tag of its own: a header of entry types and their
/// counts, and then the entries, whose lengths a second tag lists.
std::vector<BandMetadata> imagej_channel_colours(const Container& tiff, const RawDirectory& first) {
  constexpr std::uint16_t lengths_tag = 50838;
  constexpr std::uint16_t entries_tag = 50839;
  constexpr std::uint64_t lut_type = 0x6C757473;  // "luts"
  constexpr std::uint64_t lut_values = 768;
  const TagValues listed = first.values(lengths_tag);
  const TagValues data = first.values(entries_tag);
  if (listed.count == 0) {
    const TagValues map = first.values(TIFFTAG_COLORMAP);
    const bool is_palette = first.number(TIFFTAG_PHOTOMETRIC, 0) == PHOTOMETRIC_PALETTE;
    return map.count == lut_values && !is_palette ? std::vector{band_with_lut(tiff, map)}
                                                  : std::vector<BandMetadata>();
  }
  const std::vector<std::uint64_t> lengths =
      listed.read(tiff, 0, static_cast<std::int64_t>(listed.count));
  if (lengths.front() > data.count || std::reduce(lengths.begin(), lengths.end()) > data.count) {
    return {};
  }
  const std::uint64_t words = lengths.front() / 4;
  const std::vector<std::uint64_t> header =
      TagValues{data.offset, words, 4}.read(tiff, 0, static_cast<std::int64_t>(words));
  std::vector<BandMetadata> bands;
  std::uint64_t offset = data.offset + lengths.front();
  std::size_t entry = 1;
  for (std::size_t word = 1; word + 1 < words; word += 2) {
    for (std::uint64_t nth = 0; nth < header[word + 1] && entry < lengths.size(); ++nth, ++entry) {
      if (header[word] == lut_type && lengths[entry] == lut_values) {
        bands.push_back(band_with_lut(tiff, {offset, lut_values, 1}));
      }
      offset += lengths[entry];
    }
  }
  return bands;
}

DeclaredStack declared_by_imagej(const Container& tiff, const RawDirectory& first,
                                 std::string_view description) {
  const auto value = [&](std::string_view key, std::string_view if_absent = {}) {
    const std::string_view text = text_after(description, fmt::format("\n{}=", key), "\r\n");
    return text.empty() ? if_absent : text;
  };
  const auto count = [&](std::string_view key) { return parse_count(value(key)).value_or(1); };
  const std::string unit = as_ome_unit(value("unit"));

  Axis time{'T', count("frames")};
  const std::string time_unit = as_ome_unit(value("tunit", "s"));
  if (parse_positive(value("finterval")) &&
      (time_unit == "ms" || time_unit == "s" || time_unit == "min" || time_unit == "h")) {
    time = {'T', time.size, parse_positive(value("finterval")), time_unit};
  }
  Axis depth{'Z', count("slices")};
  const std::string depth_unit = as_ome_unit(value("zunit", unit));
  if (parse_positive(value("spacing")) && length_of_unit(depth_unit)) {
    depth = {'Z', depth.size, parse_positive(value("spacing")), depth_unit};
  }
  DeclaredStack stack{{time, depth, {'C', count("channels")}}, true};
  stack.convention = Convention::imagej;
  stack.bands = imagej_channel_colours(tiff, first);
  if (!value("images").empty() && page_count_of(stack.dimensions) != count("images")) {
    stack.dimensions = {{'I', count("images")}};
  }

  const double across = exact_resolution(tiff, first, TIFFTAG_XRESOLUTION);
  const double down = exact_resolution(tiff, first, TIFFTAG_YRESOLUTION);
  const std::optional<double> width_um = length_of_unit(unit);
  const std::optional<double> height_um = length_of_unit(as_ome_unit(value("yunit", unit)));
  if (width_um && height_um && across > 0 && down > 0) {
    stack.pixel_size = {*width_um / across, *height_um / down};
  }
  return stack;
}

/// As Millrace adds it to tifffile's description: `"steps": {"Z": [0.5, "µm"]}`.
void read_step(const nlohmann::json& description, Axis& axis) {
  const std::string name{axis.name};
  if (!description.contains("steps") || !description["steps"].contains(name)) {
    return;
  }
  const nlohmann::json& step = description["steps"][name];
  if (step.is_array() && step.size() == 2 && step[0].is_number() && step[1].is_string()) {
    axis.step = step[0].get<double>();
    axis.unit = step[1].get<std::string>();
  }
}

/// The shape ends with a page's own dimensions, whatever they are called.
DeclaredStack declared_by_tifffile(const Page& first, std::string_view description) {
  const auto json = nlohmann::json::parse(description, nullptr, false);
  if (!json.contains("shape") || !json["shape"].is_array()) {
    return {};
  }
  const std::string names =
      json.contains("axes") && json["axes"].is_string() ? json["axes"].get<std::string>() : "";
  DeclaredStack stack{
      .may_be_behind_one_page = json.contains("truncated") && json["truncated"] == true,
      .convention = Convention::tifffile};
  for (const nlohmann::json& size : json["shape"]) {
    const std::size_t index = stack.dimensions.size();
    stack.dimensions.push_back({names.size() == json["shape"].size() ? names[index] : 'Q',
                                size.is_number_integer() ? size.get<std::int64_t>() : 0});
    read_step(json, stack.dimensions.back());
  }
  if (first.width_px > max_side_px || first.height_px > max_side_px || first.bands > max_bands) {
    return {};
  }
  for (std::int64_t samples = first.size().area() * first.bands; samples > 1;) {
    if (stack.dimensions.empty() || stack.dimensions.back().size < 1 ||
        samples % stack.dimensions.back().size != 0) {
      return {};
    }
    samples /= stack.dimensions.back().size;
    stack.dimensions.pop_back();
  }
  return stack;
}

DeclaredStack declared_stack(const Container& tiff, const Page& page, const RawDirectory& first,
                             std::string_view description) {
  constexpr std::uint16_t metamorph_planes_tag = 33629;
  if (description.starts_with("ImageJ=")) {
    return declared_by_imagej(tiff, first, description);
  }
  if (description.starts_with('{')) {
    return declared_by_tifffile(page, description);
  }
  if (first.has(metamorph_planes_tag)) {
    return {{{'I', static_cast<std::int64_t>(first.values(metamorph_planes_tag).count)}},
            true,
            {},
            Convention::microscope};
  }
  const std::optional<double> side_um =
      parse_positive(text_after(description, "|MPP = ", "|\r\n "));
  if (description.starts_with("Aperio") && side_um) {
    return {.pixel_size = PixelSize{*side_um, *side_um}};
  }
  return {};
}

/// A plane that was copied out of a stack keeps its description, but has no room for another.
bool has_planes_behind(const Container& tiff, const Page& page, const RawDirectory& first,
                       std::int64_t count) {
  if (first.number(TIFFTAG_COMPRESSION, COMPRESSION_NONE) != COMPRESSION_NONE || page.tiled ||
      page.width_px > max_side_px || page.height_px > max_side_px || page.bands > max_bands ||
      page.bits > 64) {
    return false;
  }
  const std::uint64_t plane_bytes =
      page.height_px * divide_up(page.size().width * page.bands * page.bits, 8);
  const std::uint64_t start = first.number(TIFFTAG_STRIPOFFSETS, 0);
  const std::uint64_t end = page.offset > start ? page.offset : tiff.size_bytes;
  const std::uint64_t room = start < end && plane_bytes > 0 ? (end - start) / plane_bytes : 0;
  if (room >= 2 && std::cmp_less(room, count)) {
    tiff.file.fail("the file is cut off: it holds {} of its {} planes", room, count);
  }
  return room >= 2;
}

}  // namespace

Contents read_stack_contents(const Container& tiff, const Pages& pages, const RawDirectory& first,
                             std::string_view description) {
  const Page& page = pages.all().front();
  const DeclaredStack stack = declared_stack(tiff, page, first, description);
  const std::int64_t count = page_count_of(stack.dimensions).value_or(max_pages + 1);
  std::vector<std::int64_t> planes = pages.planes();

  Contents contents{.convention = stack.convention};
  if (stack.may_be_behind_one_page && count > 1 && pages.all().size() == 1 &&
      has_planes_behind(tiff, page, first, count)) {
    if (count > max_pages) {
      tiff.file.fail("it has more pages than the limit of {}", max_pages);
    }
    contents.is_behind_one_page = true;
    planes.resize(count);
    std::iota(planes.begin(), planes.end(), 0);
  }
  const bool is_stack =
      contents.is_behind_one_page || (count == std::ssize(planes) && are_alike(pages, planes));
  Series series = is_stack ? arrange_series(stack.dimensions, planes) : Series{planes};
  series.pixel_size = stack.pixel_size;
  series.bands = stack.bands;
  contents.series.push_back(std::move(series));
  return contents;
}

}  // namespace millrace::formats::tiff
