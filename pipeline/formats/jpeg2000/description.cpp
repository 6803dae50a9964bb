#include "formats/jpeg2000/description.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include "formats/dataset.hpp"
#include "formats/jpeg2000/driver.hpp"
#include "formats/metadata/bytes.hpp"
#include "formats/tiff/metadata_tags.hpp"
#include "formats/vips/description.hpp"
#include "formats/vips/inspection.hpp"

namespace millrace::formats::jpeg2000 {
namespace {

using vips::Box;

/// The numbers by which a colr box names a colour space.
enum ColourSpace : std::uint64_t { unstated = 0, cmyk = 12, lab = 14, greyscale = 17, sycc = 18 };

struct Boxes {
  std::optional<Box> codestream;
  std::map<std::string, std::string> header;  ///< The content of the first header box of each type.
  std::string exif;
  bool has_geo_tiff = false;
  bool has_gml = false;

  std::string_view content(const std::string& type) const {
    return header.contains(type) ? std::string_view(header.at(type)) : std::string_view();
  }
};

void read_uuid_box(const storage::File& file, const Box& box, Boxes& boxes, Header& header) {
  constexpr std::string_view geo_tiff =
      "\xB1\x4B\xF8\xBD\x08\x3D\x4B\x43\xA5\xAE\x8C\xD7\xD5\xA6\xCE\x03";
  constexpr std::string_view xmp =
      "\xBE\x7A\xCF\xCB\x97\xA9\x42\xE8\x9C\x71\x99\x94\x91\xE3\xAF\xAC";
  const std::string uuid = file.peek(box.offset, 16);
  Metadata& metadata = header.info.metadata;
  if (uuid == geo_tiff) {
    boxes.has_geo_tiff = true;
    const std::string tiff = box.content(file, 16);
    const IfdReader reader(tiff);
    if (!tiff::read_geo_tags(Ifd(reader), metadata.georeferencing) || reader.met_damage()) {
      header.unread_metadata.emplace_back("damaged georeferencing");
    }
  } else if (uuid == xmp) {
    metadata.xmp = Blob(box.content(file, 16));
  } else if (uuid == "JpgTiffExif->JP2") {
    boxes.exif = box.content(file, 16);
  }
}

Boxes read_jp2_boxes(const storage::File& file, Header& header) {
  Boxes boxes;
  if (file.peek(0, 4) == codestream_start) {
    boxes.codestream = {.bytes = file.size_bytes()};
    return boxes;
  }
  for (const Box& box : vips::read_boxes(file, 0, file.size_bytes())) {
    if (box.type == "jp2c" && !boxes.codestream) {
      boxes.codestream = box;
    } else if (box.type == "jp2h") {
      for (const Box& inner : vips::read_boxes(file, box.offset, box.bytes)) {
        boxes.header.try_emplace(inner.type, inner.content(file));
      }
    } else if (box.type == "uuid") {
      read_uuid_box(file, box, boxes, header);
    } else if (box.type == "asoc") {
      boxes.has_gml = boxes.has_gml || file.peek(box.offset + 8, 8) == "gml.data";
    }
  }
  if (boxes.has_gml && header.info.metadata.georeferencing.empty()) {
    header.unread_metadata.emplace_back(unread_gml);
  }
  return boxes;
}

/// A res box holds the resolution of capture, of display or both, as fractions with exponents.
void read_resolution_box(std::string_view boxes, Metadata& metadata) {
  constexpr std::size_t frame_bytes = 8;
  const std::string_view content = part_of(boxes, frame_bytes);
  const auto per_metre = [&](std::size_t axis) {
    const auto exponent = static_cast<std::int8_t>(unpack(part_of(content, 8 + axis, 1)));
    return static_cast<double>(unpack(part_of(content, 4 * axis, 2))) /
           static_cast<double>(unpack(part_of(content, 4 * axis + 2, 2))) * std::pow(10, exponent);
  };
  metadata.set_resolution(vips::resolution_per_metre(per_metre(1), per_metre(0)));
}

/// The columns of a pclr box, each as a band of the first component.
std::vector<BandSource> palette_columns(const storage::File& file, std::string_view content) {
  const std::uint64_t entries = unpack(part_of(content, 0, 2));
  std::vector<BandSource> columns(unpack(part_of(content, 2, 1)));
  std::size_t at = 3;
  for (BandSource& column : columns) {
    column.precision = Precision::of(static_cast<std::int64_t>(unpack(part_of(content, at++, 1))));
    if (column.precision.is_signed || column.precision.bits > 16) {
      refuse_feature(file, "a palette that is signed or deeper than 16 bits");
    }
  }
  for (std::uint64_t entry = 0; entry < entries && at <= content.size(); ++entry) {
    for (BandSource& column : columns) {
      const std::size_t bytes = column.precision.bits > 8 ? 2 : 1;
      column.table.push_back(static_cast<std::int32_t>(unpack(part_of(content, at, bytes))));
      at += bytes;
    }
  }
  if (entries == 0 || columns.empty() || at > content.size()) {
    fail_damaged(file, "its palette is incomplete");
  }
  return columns;
}

std::vector<BandSource> stored_bands(const Codestream& stream) {
  std::vector<BandSource> bands;
  bands.reserve(stream.components.size());
  for (const Component& component : stream.components) {
    bands.push_back({bands.size(), component.precision});
  }
  return bands;
}

/// The bands that a cmap box makes of the components and the palette's columns.
std::vector<BandSource> mapped_bands(const storage::File& file, const Boxes& boxes,
                                     const Codestream& stream) {
  std::vector<BandSource> columns = palette_columns(file, boxes.content("pclr"));
  std::vector<BandSource> bands;
  for (std::string_view map = part_of(boxes.content("cmap"), 0, 4 * max_bands); map.size() >= 4;
       map.remove_prefix(4)) {
    const std::uint64_t component = unpack(map.substr(0, 2));
    const std::uint64_t column = unpack(map.substr(3, 1));
    const bool is_direct = map[2] == 0;
    if (component >= stream.components.size() || column >= columns.size()) {
      fail_damaged(file, "its palette is mapped to a component that it lacks");
    }
    bands.push_back(is_direct ? BandSource{.precision = stream.components[component].precision}
                              : columns[column]);
    bands.back().component = component;
  }
  return bands.empty() ? columns : bands;
}

/// Puts the colours in the order that a cdef box gives them, with all other bands after them.
std::optional<Alpha> apply_band_definitions(std::string_view content,
                                            std::vector<BandSource>& bands) {
  constexpr std::uint64_t not_a_colour = 0xFFFF;
  struct Definition {
    BandSource band;
    std::uint64_t colour = not_a_colour;  ///< Counted from 1.
    std::uint64_t role = not_a_colour;    ///< 0 for a colour, 1 for alpha, 2 for associated alpha.
  };
  std::vector<Definition> definitions(bands.size());
  for (std::string_view rest = part_of(content, 2); rest.size() >= 6; rest.remove_prefix(6)) {
    if (const std::uint64_t band = unpack(rest.substr(0, 2)); band < bands.size()) {
      const std::uint64_t role = unpack(rest.substr(2, 2));
      const std::uint64_t colour = unpack(rest.substr(4, 2));
      definitions[band] = {.colour = role == 0 && colour > 0 ? colour : not_a_colour, .role = role};
    }
  }
  for (std::size_t band = 0; band < bands.size(); ++band) {
    definitions[band].band = std::move(bands[band]);
  }
  std::ranges::stable_sort(definitions, {}, &Definition::colour);
  std::optional<Alpha> alpha;
  for (std::size_t band = 0; band < bands.size(); ++band) {
    const std::uint64_t role = definitions[band].role;
    bands[band] = std::move(definitions[band].band);
    if (!alpha && band > 0 && (role == 1 || role == 2)) {
      alpha = {static_cast<int>(band), role == 2};
    }
  }
  return alpha;
}

/// Keeps the palette of an image whose one component is read as indices.
void keep_palette(const std::vector<BandSource>& colours, Metadata& metadata) {
  for (std::size_t entry = 0; entry < colours.front().table.size(); ++entry) {
    const auto wide = [&](std::size_t colour) {
      const BandSource& band = colours[colours.size() < 3 ? 0 : colour];
      const double value = entry < band.table.size() ? band.table[entry] : 0;
      return static_cast<std::uint16_t>(std::lround(value * UINT16_MAX / band.precision.highest()));
    };
    metadata.palette.push_back({wide(0), wide(1), wide(2)});
  }
}

void choose_bands(const storage::File& file, const Boxes& boxes, bool expands_palette,
                  Description& description) {
  ImageInfo& info = description.header.info;
  const bool has_palette = boxes.header.contains("pclr");
  description.bands = has_palette ? mapped_bands(file, boxes, description.codestream)
                                  : stored_bands(description.codestream);
  info.alpha = apply_band_definitions(boxes.content("cdef"), description.bands);
  if (has_palette && !expands_palette && description.codestream.components.size() == 1) {
    keep_palette(description.bands, info.metadata);
    description.bands = stored_bands(description.codestream);
    info.alpha.reset();
  }
  info.bands = static_cast<int>(description.bands.size());
}

void choose_colour(const storage::File& file, std::string_view colr, Description& description) {
  ImageInfo& info = description.header.info;
  const bool is_by_number = colr.starts_with('\1');
  const std::uint64_t space = is_by_number ? unpack(part_of(colr, 3, 4)) : unstated;
  if (space == lab) {
    refuse_feature(file, "Lab colour");
  }
  if (colr.starts_with('\2') || colr.starts_with('\3')) {
    info.icc_profile = Blob(part_of(colr, 3));
  }
  const int colours = info.alpha ? info.alpha->band : info.bands;
  if (colours >= 4 && (space == cmyk || part_of(info.icc_profile.text(), 16, 4) == "CMYK")) {
    info.colour = Colour::cmyk;
  } else if (colours == 3 || (colours > 3 && space != greyscale && !colr.empty())) {
    info.colour = Colour::rgb;
  }
  // A bare codestream cannot name its colours, but only chroma is ever subsampled.
  const std::vector<Component>& components = description.codestream.components;
  const bool has_coarse_chroma = components.size() == 3 &&
                                 components[1].spacing.area() > components[0].spacing.area() &&
                                 components[1].spacing == components[2].spacing;
  description.is_ycc =
      info.colour == Colour::rgb && (space == sycc || (colr.empty() && has_coarse_chroma));
}

/// Chooses the narrowest type that holds every band. In a picture, bands of fewer than 8 bits are
/// stretched to white, and so is an alpha that has fewer bits than the colours.
void choose_sample_type(const storage::File& file, Description& description) {
  ImageInfo& info = description.header.info;
  const bool is_signed = std::ranges::any_of(
      description.bands, [](const BandSource& band) { return band.precision.is_signed; });
  info.white = 1;
  for (const BandSource& band : description.bands) {
    if (band.precision.bits > 31) {
      refuse_feature(file, fmt::format("{}-bit samples", band.precision.bits));
    }
    info.white = std::max(info.white, band.precision.highest());
  }
  using enum SampleType;
  const auto types = is_signed ? std::array{int8, int16, int32} : std::array{uint8, uint16, uint32};
  info.type = *std::ranges::find_if(
      types, [&](SampleType type) { return traits(type).highest >= info.white; });
  if (info.kind != ImageKind::picture || is_signed || !info.metadata.palette.empty()) {
    return;
  }
  info.white = std::max<double>(info.white, UINT8_MAX);
  for (int index = 0; index < info.bands; ++index) {
    BandSource& band = description.bands[index];
    if (band.precision.bits < 8 || (info.alpha && info.alpha->band == index)) {
      band.gain = info.white / band.precision.highest();
    }
  }
}

/// Whether Revision::first, which read JPEG 2000 through libvips, gave other pixels or no profile.
bool was_misread(const Description& description) {
  const Rect& area = description.codestream.area;
  return area.x != 0 || area.y != 0 || description.is_ycc || description.header.info.alpha ||
         !description.header.info.icc_profile.empty() ||
         !std::ranges::is_sorted(description.bands, {}, &BandSource::component);
}

/// Lists the levels as the image is shown, and turns the description into that of the chosen one.
void choose_level(const storage::File& file, const ReadOptions& options, Description& description) {
  Header& header = description.header;
  const std::vector<Size> sizes = description.codestream.level_sizes();
  check_level(file, options.level, std::ssize(sizes));
  description.level = options.level;
  if (options.level > 0) {
    header.info = resized(header.info, sizes[options.level]);
  }
  if (sizes.size() > 1) {
    const bool transposes =
        options.orient && Orientation(header.info.metadata.orientation).transposes;
    for (const Size size : sizes) {
      header.levels.push_back(transposes ? size.transposed() : size);
    }
  }
}

}  // namespace

Description describe(const storage::File& file, const ReadOptions& options) {
  Description description{.header = {.format = std::string(format_name)}};
  const Boxes boxes = read_jp2_boxes(file, description.header);
  if (!boxes.codestream) {
    fail_damaged(file, "it has no codestream");
  }
  description.codestream =
      read_codestream(file, {boxes.codestream->offset, boxes.codestream->bytes});

  ImageInfo& info = description.header.info;
  info.size = description.codestream.pixels(0).size();
  if (boxes.has_geo_tiff || boxes.has_gml) {
    info.kind = boxes.header.contains("pclr") ? ImageKind::labels : ImageKind::measurement;
  }
  info.kind = options.kind.value_or(info.kind);
  choose_bands(file, boxes, options.expands_palette(info.kind), description);
  choose_colour(file, boxes.content("colr"), description);
  choose_sample_type(file, description);
  check_limits(file, info);
  if (was_misread(description)) {
    info.revision = Revision::second;
  }
  read_resolution_box(boxes.content("res "), info.metadata);
  vips::read_exif_metadata(boxes.exif, description.header);
  choose_level(file, options, description);
  return description;
}

}  // namespace millrace::formats::jpeg2000
