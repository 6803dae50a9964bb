#include "formats/tiff/series.hpp"

#include <tiff.h>
#include <nlohmann/json.hpp>
#include <pugixml.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <utility>

namespace millrace::formats::tiff {
namespace {

template <typename Number>
std::optional<Number> parse_whole_text(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number)
                                                                  : std::nullopt;
}

/// The stack that an ImageDescription declares, before it is compared with the pages.
struct DeclaredStack {
  std::vector<Axis> dimensions;  ///< The dimensions, from the slowest to the fastest.
  bool may_be_behind_one_page = false;
  std::optional<PixelSize> pixel_size;
  Convention convention = Convention::none;
  std::vector<BandMetadata> bands;
};

/// The text between `key` and the next of the characters `ends`, which is empty if the key is
/// missing.
std::string_view text_after(std::string_view text, std::string_view key, std::string_view ends) {
  const std::size_t found = text.find(key);
  text.remove_prefix(found == std::string::npos ? text.size() : found + key.size());
  return text.substr(0, text.find_first_of(ends));
}

/// Translates one of ImageJ's units, which are free text, to OME's spelling.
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

/// Reads a resolution tag in pixels per unit, or returns 0.
double exact_resolution(const IfdReader& tiff, const Ifd& directory, std::uint16_t tag) {
  const TagValues rational = directory.values(tag);
  if (rational.count == 0 || rational.value_bytes != 8) {
    return 0;
  }
  const std::vector<std::uint64_t> terms =
      tiff.read_integers(TagValues{rational.offset, 2, 4}, 0, 2);
  return terms[1] == 0 ? 0 : static_cast<double>(terms[0]) / static_cast<double>(terms[1]);
}

/// Makes a band whose colour is the last entry of a LUT of 256 reds, 256 greens and 256 blues.
BandMetadata band_with_lut(const IfdReader& tiff, const TagValues& lut) {
  constexpr std::int64_t entries = 256;
  const std::vector<std::uint64_t> values = tiff.read_integers(lut, 0, 3 * entries);
  const auto last = [&](int colour) {
    return static_cast<std::uint8_t>(values[(colour + 1) * entries - 1] >>
                                     (8 * lut.value_bytes - 8));
  };
  return {.channel = ome_colour(last(0), last(1), last(2))};
}

/// ImageJ keeps the LUTs of a composite in a tag of its own: a header of entry types and their
/// counts, and then the entries, whose lengths a second tag lists.
std::vector<BandMetadata> imagej_channel_colours(const IfdReader& tiff, const Ifd& first) {
  constexpr std::uint64_t lut_values = 768;
  const TagValues listed = first.values(imagej_lengths_tag);
  const TagValues data = first.values(imagej_entries_tag);
  if (listed.count == 0) {
    const TagValues map = first.values(TIFFTAG_COLORMAP);
    const bool is_palette = first.number(TIFFTAG_PHOTOMETRIC, 0) == PHOTOMETRIC_PALETTE;
    return map.count == lut_values && !is_palette ? std::vector{band_with_lut(tiff, map)}
                                                  : std::vector<BandMetadata>();
  }
  const std::vector<std::uint64_t> lengths = tiff.read_integers(listed, 0, listed.count);
  if (lengths.front() > data.count || std::reduce(lengths.begin(), lengths.end()) > data.count) {
    return {};
  }
  const std::uint64_t words = lengths.front() / 4;
  const std::vector<std::uint64_t> header =
      tiff.read_integers(TagValues{data.offset, words, 4}, 0, words);
  std::vector<BandMetadata> bands;
  std::uint64_t offset = data.offset + lengths.front();
  std::size_t entry = 1;
  for (std::size_t word = 1; word + 1 < words; word += 2) {
    for (std::uint64_t nth = 0; nth < header[word + 1] && entry < lengths.size(); ++nth, ++entry) {
      if (header[word] == imagej_luts_type && lengths[entry] == lut_values) {
        bands.push_back(band_with_lut(tiff, {offset, lut_values, 1}));
      }
      offset += lengths[entry];
    }
  }
  return bands;
}

DeclaredStack declared_by_imagej(const IfdReader& tiff, const Ifd& first,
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

/// Reads the spacing of an axis, which Millrace adds to tifffile's description: `"steps": {"Z":
/// [0.5, "µm"]}`.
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

/// Parses tifffile's JSON description. Its shape ends with the dimensions of a single page, which
/// are dropped whatever they are called.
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

DeclaredStack declared_stack(const IfdReader& tiff, const Page& page, const Ifd& first,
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

/// Whether the pixels of further planes follow those of the only page. A plane that was copied out
/// of a stack keeps the stack's description, but its file has no room for another.
bool has_planes_behind(const IfdReader& tiff, const Page& page, const Ifd& first,
                       std::int64_t count) {
  if (first.number(TIFFTAG_COMPRESSION, COMPRESSION_NONE) != COMPRESSION_NONE || page.tiled ||
      page.width_px > max_side_px || page.height_px > max_side_px || page.bands > max_bands ||
      page.bits > 64) {
    return false;
  }
  const std::uint64_t plane_bytes =
      page.height_px * divide_up(page.size().width * page.bands * page.bits, 8);
  const std::uint64_t start = first.number(TIFFTAG_STRIPOFFSETS, 0);
  const std::uint64_t end = page.offset > start ? page.offset : tiff.size_bytes();
  const std::uint64_t room = start < end && plane_bytes > 0 ? (end - start) / plane_bytes : 0;
  if (room >= 2 && std::cmp_less(room, count)) {
    tiff.file().fail("the file is cut off: it holds {} of its {} planes", room, count);
  }
  return room >= 2;
}

/// Makes one series: the stack that ImageJ, tifffile or MetaMorph declares, or else the plain
/// pages. Aperio's description adds the pixel size.
Contents read_stack_contents(const IfdReader& tiff, const Pages& pages, const Ifd& first,
                             std::string_view description) {
  const Page& page = pages.all().front();
  const DeclaredStack stack = declared_stack(tiff, page, first, description);
  const std::int64_t count = page_count_of(stack.dimensions).value_or(max_pages + 1);
  std::vector<std::int64_t> planes = pages.planes();

  Contents contents{.convention = stack.convention};
  if (stack.may_be_behind_one_page && count > 1 && pages.all().size() == 1 &&
      has_planes_behind(tiff, page, first, count)) {
    if (count > max_pages) {
      tiff.file().fail("it has more pages than the limit of {}", max_pages);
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

constexpr const char* qptiff_root = "PerkinElmer-QPI-ImageDescription";

struct QptiffPage {
  std::string type;
  BandMetadata band;
};

QptiffPage describe_qptiff_page(const IfdReader& tiff, const Page& page) {
  const std::string xml = Ifd(tiff, page.offset).text(TIFFTAG_IMAGEDESCRIPTION);
  pugi::xml_document document;
  // The declaration may say UTF-16, though the text is in bytes.
  document.load_buffer(xml.data(), xml.size(), pugi::parse_default, pugi::encoding_utf8);
  const pugi::xml_node root = document.child(qptiff_root);
  QptiffPage described{root.child_value("ImageType"), {.name = root.child_value("Biomarker")}};
  // In a scan of many cycles, <Name> is the optical filter and is not unique, so it comes second.
  if (described.band.name.empty()) {
    described.band.name = root.child_value("Name");
  }
  std::array<std::uint8_t, 3> colour{};
  auto& [red, green, blue] = colour;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): it is only a colour.
  if (std::sscanf(root.child_value("Color"), "%hhu,%hhu,%hhu", &red, &green, &blue) == 3) {
    described.band.channel = ome_colour(red, green, blue);
  }
  return described;
}

/// Describes a QPTIFF as one plane, whose channels are the full-size pages.
Contents read_qptiff_contents(const IfdReader& tiff, const Pages& pages) {
  Series series{pages.planes()};
  if (are_alike(pages, series.pages) && pages.all().front().bands == 1) {
    series.channels = std::ssize(series.pages);
    for (const std::int64_t page : series.pages) {
      series.bands.push_back(describe_qptiff_page(tiff, pages.all()[page]).band);
    }
  }
  return {.series = {series},
          .convention = Convention::microscope,
          .revision = pages.all().size() > 1 ? Revision::second : Revision::first};
}

}  // namespace

Contents read_contents(const IfdReader& tiff, const Pages& pages,
                       const std::optional<storage::Location>& location) {
  const Ifd first(tiff);
  const std::string description = first.text(TIFFTAG_IMAGEDESCRIPTION);
  if (is_qptiff(first)) {
    return read_qptiff_contents(tiff, pages);
  }
  return is_ome_xml(description) ? read_ome_contents(tiff.file(), pages, description, location)
                                 : read_stack_contents(tiff, pages, first, description);
}

Series arrange_series(std::vector<Axis> dimensions, const std::vector<std::int64_t>& pages) {
  Series series;
  std::int64_t channel_step = 1;
  if (const auto found = std::ranges::find(dimensions, 'C', &Axis::name);
      found != dimensions.end()) {
    series.channels = found->size;
    for (const Axis& faster : std::span(std::next(found), dimensions.end())) {
      channel_step *= faster.size;
    }
    dimensions.erase(found);
  }
  for (std::int64_t plane = 0; plane < std::ssize(pages) / series.channels; ++plane) {
    for (std::int64_t channel = 0; channel < series.channels; ++channel) {
      const std::int64_t slower = plane / channel_step * series.channels + channel;
      series.pages.push_back(pages[slower * channel_step + plane % channel_step]);
    }
  }
  std::erase_if(dimensions, [](const Axis& axis) { return axis.size == 1; });
  const auto has = [&](char name) { return std::ranges::count(dimensions, name, &Axis::name) > 0; };
  if (std::ssize(dimensions) == std::ranges::count_if(std::string_view("ZT"), has)) {
    series.axes = std::move(dimensions);
  } else if (dimensions.size() > 1) {
    series.unnamed_axes = std::move(dimensions);
  }
  return series;
}

std::optional<std::int64_t> page_count_of(const std::vector<Axis>& dimensions) {
  std::int64_t count = 1;
  for (const Axis& axis : dimensions) {
    if (axis.size < 1 || axis.size > max_pages / count) {
      return std::nullopt;
    }
    count *= axis.size;
  }
  return count;
}

bool are_alike(const Pages& pages, const std::vector<std::int64_t>& indices) {
  return std::ranges::all_of(indices, [&](std::int64_t index) {
    return pages.all()[index].matches(pages.all()[indices.front()]);
  });
}

std::optional<double> parse_positive(std::string_view text) {
  const std::optional<double> number = parse_whole_text<double>(text);
  return number && std::isnormal(*number) && *number > 0 ? number : std::nullopt;
}

std::optional<std::int64_t> parse_count(std::string_view text) {
  const std::optional<std::int64_t> number = parse_whole_text<std::int64_t>(text);
  return number >= 0 ? number : std::nullopt;
}

Properties ome_colour(std::uint8_t red, std::uint8_t green, std::uint8_t blue) {
  const std::uint32_t rgba = std::uint32_t{red} << 24 | green << 16 | blue << 8 | 0xFF;
  return {{"Color", std::to_string(static_cast<std::int32_t>(rgba))}};
}

std::optional<std::uint32_t> colour_of_channel(const Properties& channel) {
  const auto found = channel.find("Color");
  const auto rgba =
      found == channel.end() ? std::nullopt : parse_whole_text<std::int64_t>(found->second);
  return rgba ? std::optional(static_cast<std::uint32_t>(*rgba) >> 8) : std::nullopt;
}

bool is_qptiff(const Ifd& first) {
  const std::string start = first.text(TIFFTAG_IMAGEDESCRIPTION, 256);
  return start.find(std::string("<") + qptiff_root) != std::string::npos;
}

void find_qptiff_roles(const IfdReader& tiff, std::vector<Page>& pages) {
  for (Page& page : std::span(pages).subspan(1)) {
    const std::string type = describe_qptiff_page(tiff, page).type;
    if (type == "ReducedResolution") {
      page.role = Page::Role::reduced;
    } else if (type == "Thumbnail" || type == "Overview" || type == "Label") {
      page.role = Page::Role::unused;
    }
  }
}

}  // namespace millrace::formats::tiff
