#include "job/file_keys.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/image_info.hpp"
#include "job/node.hpp"

namespace millrace::job {
namespace {

using graph::Kind;
using graph::Parameter;

Parameter integer_key(const char* name, double minimum, double maximum, const char* help) {
  return {
      .name = name, .kind = Kind::integer, .help = help, .minimum = minimum, .maximum = maximum};
}

Parameter choice_key(const char* name, std::vector<std::string> choices, const char* help) {
  return {.name = name, .kind = Kind::choice, .help = help, .choices = std::move(choices)};
}

/// The choices are in the order of CodecChoice.
Parameter codec_key(const char* name, const char* help) {
  return choice_key(name, {"auto", "host", "device"}, help);
}

Parameter range_key(const char* name, const char* help) {
  return {.name = name, .kind = Kind::integers, .help = help, .minimum = 0, .maximum = max_planes};
}

Parameter nodata_key(const char* help) {
  return {.name = "nodata", .help = help, .choices = {"nan", "none"}};
}

std::vector<std::string> type_names() {
  std::vector<std::string> names;
  names.reserve(sample_types().size());
  for (const SampleTraits& type : sample_types()) {
    names.emplace_back(type.name);
  }
  return names;
}

/// Reads the keys of an input or an output by their declarations.
class DeclaredKeys {
 public:
  DeclaredKeys(const Node& keys, const std::vector<graph::Parameter>& declared,
               std::string_view owner)
      : declared_(declared) {
    Keywords names;
    for (const graph::Parameter& key : declared) {
      names.emplace_back(key.name);
    }
    check_keys(keys, names, owner);
  }

  std::int64_t integer(const Node& node) const {
    return read_integer(node, {declaration_of(node).minimum, declaration_of(node).maximum});
  }

  /// The index of the node's text among the key's choices.
  std::size_t choice(const Node& node) const {
    return read_choice(node,
                       {declaration_of(node).choices.begin(), declaration_of(node).choices.end()});
  }

 private:
  const graph::Parameter& declaration_of(const Node& node) const {
    return *std::ranges::find(declared_, node.key, &graph::Parameter::name);
  }

  const std::vector<graph::Parameter>& declared_;
};

/// The items of a list, or a single value as a list of one. Each item gets the list's key.
std::vector<Node> one_or_list(const Node& node) {
  std::vector<Node> items = node.is_list() ? read_list(node, max_bands) : std::vector{node};
  for (Node& item : items) {
    item.key = node.key;
  }
  return items;
}

AxisRange read_axis_range(const Node& node, char axis, const DeclaredKeys& read) {
  if (!node.is_list()) {
    return {axis, read.integer(node), read.integer(node) + 1};
  }
  const std::vector<Node> ends = one_or_list(node);
  if (ends.size() != 2 || read.integer(ends[0]) >= read.integer(ends[1])) {
    refuse_value(node, "an index, or a range [first, end] whose end is after its first");
  }
  return {axis, read.integer(ends[0]), read.integer(ends[1])};
}

NodataChoice read_nodata(const Node& keys) {
  const Node* node = keys.find("nodata");
  if (node == nullptr) {
    return {};
  }
  const std::optional<double> value = parse_number(node->text);
  if (!value && node->text != "none") {
    refuse_value(*node, "a number, nan or none");
  }
  return {true, value};
}

std::vector<double> read_band_numbers(const Node* node) {
  std::vector<double> numbers;
  if (node == nullptr) {
    return numbers;
  }
  for (const Node& item : one_or_list(*node)) {
    numbers.push_back(read_number(item, {}));
  }
  if (numbers.empty()) {
    refuse_value(*node, "a number, or a list with one for each band");
  }
  return numbers;
}

Scaling read_scaling(const Node& keys) {
  const Node* scale = keys.find("scale");
  Scaling scaling{read_band_numbers(scale), read_band_numbers(keys.find("offset"))};
  if (std::ranges::count(scaling.scales, 0.0) > 0) {
    refuse(scale->place, "scale must not be 0");
  }
  return scaling;
}

std::vector<std::string> read_band_names(const Node& node) {
  std::vector<std::string> names;
  for (const Node& item : one_or_list(node)) {
    if (!item.is_scalar()) {
      refuse_value(item, "a list of names");
    }
    names.push_back(item.text);
  }
  if (names.empty()) {
    refuse_value(node, "a list with one name for each band");
  }
  return names;
}

KeptMetadata read_kept_metadata(const Node& node) {
  if (node.text == "all") {
    return {};
  }
  KeptMetadata kept = KeptMetadata::none();
  if (node.text == "none") {
    return kept;
  }
  constexpr std::array<std::string_view, 6> names{"icc", "copyright", "exif", "gps", "xmp", "iptc"};
  const std::array flags{&kept.icc, &kept.copyright, &kept.exif, &kept.gps, &kept.xmp, &kept.iptc};
  for (const Node& item : one_or_list(node)) {
    const auto* name = std::ranges::find(names, item.text);
    if (name == names.end()) {
      refuse_value(item, "all, none, or a list such as [icc, copyright] of " + comma_list(names));
    }
    *flags.at(name - names.begin()) = true;
  }
  return kept;
}

Affine read_transform(const Node& node) {
  const std::vector<double> numbers = read_band_numbers(&node);
  std::array<double, 6> terms{};
  if (numbers.size() == terms.size()) {
    std::ranges::copy(numbers, terms.begin());
  }
  const Affine transform = Affine::of_geotransform(terms);
  if (!std::isnormal(transform.determinant())) {
    refuse_value(node,
                 "six numbers that give pixels an area, as in [west, width, 0, north, 0, -height]");
  }
  return transform;
}

ReadOptions read_decoding_keys(const Node& keys, const DeclaredKeys& read) {
  ReadOptions reading;
  if (const Node* node = keys.find("level")) {
    reading.level = static_cast<int>(read.integer(*node));
  }
  if (const Node* node = keys.find("orient")) {
    reading.orient = read_bool(*node);
  }
  if (const Node* node = keys.find("variable")) {
    reading.variable = read_text(*node);
  }
  if (const Node* node = keys.find("kind")) {
    reading.kind = static_cast<ImageKind>(read.choice(*node));
  }
  if (const Node* node = keys.find("palette")) {
    reading.expand_palette = read.choice(*node) == 0;
  }
  if (const Node* node = keys.find("decoder")) {
    reading.decoder = static_cast<CodecChoice>(read.choice(*node));
  }
  return reading;
}

/// Reads every format key. The file's driver later checks which of them suit its format.
OutputFormat read_format_keys(const Node& keys, const DeclaredKeys& read) {
  OutputFormat format;
  if (const Node* node = keys.find("compression")) {
    constexpr std::array codecs{Compression::deflate, Compression::none, Compression::zstd,
                                Compression::lzw,     Compression::jpeg, Compression::g4,
                                Compression::blosc};
    format.compression = codecs.at(read.choice(*node));
  }
  if (const Node* node = keys.find("compression_level")) {
    format.compression_level = static_cast<int>(read.integer(*node));
  }
  if (const Node* node = keys.find("quality")) {
    format.quality = static_cast<int>(read.integer(*node));
  }
  if (const Node* node = keys.find("tile")) {
    format.tile_px = read.integer(*node);
  }
  if (const Node* node = keys.find("tile_z")) {
    format.tile_z = read.integer(*node);
  }
  if (const Node* node = keys.find("shard")) {
    format.shard_px = read.integer(*node);
  }
  if (const Node* node = keys.find("zarr_version")) {
    format.zarr_version = static_cast<int>(read.integer(*node));
  }
  if (const Node* node = keys.find("layout")) {
    constexpr std::array layouts{Layout::plain, Layout::pyramid, Layout::cog, Layout::ome,
                                 Layout::imagej};
    format.layout = layouts.at(read.choice(*node));
  }
  if (const Node* node = keys.find("levels_filter")) {
    constexpr std::array filters{LevelsFilter::mean, LevelsFilter::nearest, LevelsFilter::mode};
    format.levels_filter = filters.at(read.choice(*node));
  }
  if (const Node* node = keys.find("predictor")) {
    format.predictor = read_bool(*node);
  }
  if (const Node* node = keys.find("sync")) {
    format.sync = read_bool(*node);
  }
  if (const Node* node = keys.find("world_file")) {
    format.has_world_file = read_bool(*node);
  }
  if (const Node* node = keys.find("encoder")) {
    format.encoder = static_cast<CodecChoice>(read.choice(*node));
  }
  return format;
}

}  // namespace

const std::vector<Parameter>& input_keys() {
  static const std::vector<Parameter> keys{
      {"path", Kind::texts, "The file; for the first input, a glob, a folder or a list too"},
      {"each", Kind::texts,
       "In place of path: globs, folders or lists whose files are one input, for mosaic or reduce"},
      choice_key("along", {"z", "t"}, "Makes the files of each a stack along that axis"),
      choice_key("axes", {"ZYX", "TYX"}, "Names the axis of a file's pages"),
      integer_key("page", 0, max_planes - 1, "One plane of the file; all if not given"),
      range_key("t", "One time point of a stack, or a range [first, end] without its end"),
      range_key("z", "One slice of a stack, or a range [first, end] without its end"),
      integer_key("level", 0, 255, "A reduced level of a pyramid; 0 is the full size"),
      {"variable", Kind::text, "One raster of a NetCDF, HDF, GRIB or Zarr file that holds several"},
      {"crs", Kind::text, "In place of the file's: a code such as EPSG:4326, WKT or a PROJ string"},
      {.name = "transform",
       .kind = Kind::numbers,
       .help = "In place of the file's, in GDAL's order: [west, width, 0, north, 0, -height]",
       .count = 6},
      nodata_key("In place of what the file declares"),
      choice_key("kind", {image_kind_names.begin(), image_kind_names.end()},
                 "In place of the kind that the file implies"),
      choice_key("alpha", {"none"}, "Makes the band that is declared alpha an ordinary band"),
      {"scale", Kind::texts, "In place of the file's, for all bands or for each"},
      {"offset", Kind::texts, "In place of the file's, for all bands or for each"},
      {"unscale", Kind::boolean, "Whether the scale and offset are applied to the values"},
      {"orient", Kind::boolean, "false takes the pixels as they are stored"},
      choice_key("palette", {"rgb", "index"}, "Whether a palette gives colours or indices"),
      codec_key("decoder", "Where deflate, LZW and JPEG are decoded")};
  return keys;
}

const std::vector<Parameter>& output_keys() {
  static const std::vector<Parameter> keys{
      {"path", Kind::text, "The file; its extension chooses the format"},
      {"from", Kind::image, "An input or a result; the last result if not given"},
      {"intensity", Kind::image, "The image that a .csv or a .geojson measures under each label"},
      choice_key("type", type_names(), "Values are rounded and saturated, never rescaled"),
      {"clip", Kind::boolean, "Allows an integer type narrower than an integer result's"},
      choice_key("compression", {"deflate", "none", "zstd", "lzw", "jpeg", "g4", "blosc"},
                 "For TIFF and Zarr"),
      integer_key("compression_level", 0, 22, "The codec's level"),
      {"predictor", Kind::boolean, "false suits readers that cannot undo TIFF's predictors"},
      integer_key("quality", 1, 100, "For lossy formats"),
      integer_key("tile", 0, max_side_px,
                  "The side of a TIFF's tiles or a Zarr's chunks; 0 writes strips"),
      integer_key("tile_z", 1, max_planes, "The slices in each chunk of a Zarr"),
      integer_key("shard", 1, max_side_px, "The side of a Zarr's shards, a multiple of tile"),
      integer_key("zarr_version", 2, 3, "2 writes OME-Zarr 0.4, and 3 writes 0.5"),
      choice_key("layout", {"plain", "pyramid", "cog", "ome", "imagej"},
                 "All but plain and imagej have reduced levels"),
      choice_key("levels_filter", {"mean", "nearest", "mode"}, "How levels are reduced"),
      nodata_key("In place of the result's"),
      {"scale", Kind::texts, "Declares the bands' scale; no sample changes"},
      {"offset", Kind::texts, "Declares the bands' offset; no sample changes"},
      {"band_names", Kind::texts, "One name for each band"},
      {"metadata", Kind::texts,
       "What is kept: all, none, or a list of icc, copyright, exif, gps, xmp and iptc"},
      {"world_file", Kind::boolean,
       "Writes the transform to a world file, and the CRS to an .aux.xml"},
      codec_key("encoder", "Where deflate and JPEG are encoded"),
      {"sync", Kind::boolean, "Flushes to disk before the file takes its name"}};
  return keys;
}

Input read_input_keys(const Node& keys) {
  const DeclaredKeys read(keys, input_keys(), "an input");
  Input input{.nodata = read_nodata(keys),
              .reading = read_decoding_keys(keys, read),
              .scaling = read_scaling(keys)};
  input.has_level_key = keys.find("level") != nullptr;
  if (const Node* node = keys.find("page")) {
    input.page = read.integer(*node);
  }
  for (const auto& [key, axis] : {std::pair("t", 'T'), std::pair("z", 'Z')}) {
    if (const Node* node = keys.find(key)) {
      input.ranges.push_back(read_axis_range(*node, axis, read));
    }
  }
  input.is_each = keys.find("each") != nullptr;
  if (const Node* node = keys.find(input.is_each ? "axes" : "along")) {
    refuse(node->place, "along is for the files of each, and axes for the pages of a path");
  }
  if (const Node* node = keys.find(input.is_each ? "along" : "axes")) {
    input.axis = read.choice(*node) == 0 ? 'Z' : 'T';
  }
  for (const char* key : {"transform", "unscale"}) {
    if (const Node* node = keys.find(key); node != nullptr && input.is_collection()) {
      refuse(node->place, "{} is for a single image, and does not go with each", key);
    }
  }
  if (const Node* node = keys.find("crs")) {
    input.crs = read_text(*node);
  }
  if (const Node* node = keys.find("transform")) {
    input.transform = read_transform(*node);
  }
  if (const Node* node = keys.find("unscale")) {
    input.unscale = read_bool(*node);
  }
  if (const Node* node = keys.find("alpha")) {
    input.ignores_alpha = read.choice(*node) == 0;
  }
  return input;
}

Output read_output_keys(const Node& keys) {
  const DeclaredKeys read(keys, output_keys(), "an output");
  Output output{.nodata = read_nodata(keys),
                .scaling = read_scaling(keys),
                .format = read_format_keys(keys, read)};
  if (const Node* node = keys.find("type")) {
    output.type = sample_types().at(read.choice(*node)).type;
  }
  if (const Node* node = keys.find("clip")) {
    output.clip = read_bool(*node);
  }
  if (const Node* node = keys.find("metadata")) {
    output.metadata = read_kept_metadata(*node);
  }
  if (const Node* node = keys.find("band_names")) {
    output.band_names = read_band_names(*node);
  }
  return output;
}

}  // namespace millrace::job
