#include <tiff.h>

#include <algorithm>
#include <cmath>

#include "formats/tiff/metadata_tags.hpp"

namespace millrace::formats::tiff {
namespace {

constexpr std::uint16_t pixel_scale_tag = 33550;
constexpr std::uint16_t tie_points_tag = 33922;
constexpr std::uint16_t matrix_tag = 34264;
constexpr std::uint16_t geo_keys_tag = 34735;
constexpr std::uint16_t geo_doubles_tag = 34736;
constexpr std::uint16_t geo_text_tag = 34737;
constexpr std::uint16_t rpc_tag = 50844;

/// A key states the count and the position of its values in 16 bits.
constexpr std::size_t max_key_values = 60'000;
constexpr std::size_t max_keys = 1000;

/// The image coordinate of the file's raster origin: the corner of the first pixel, or its centre.
double raster_origin_px(const Georeferencing& georeferencing) {
  constexpr std::uint16_t pixel_is_point = 2;
  return georeferencing.code(geo_key::raster_type) == pixel_is_point ? 0.5 : 0;
}

/// The three tags that hold the GeoKeys. `codes` has a header and four numbers for each key, and
/// the others hold longer values.
struct KeyTables {
  std::vector<std::uint16_t> codes;
  std::vector<double> doubles;
  std::string text;

  std::optional<GeoKeyValue> value(std::uint16_t tag, std::size_t count, std::uint16_t at) const {
    const auto slice = [&]<typename Values>(const Values& values) -> std::optional<GeoKeyValue> {
      if (at + count > values.size()) {
        return std::nullopt;
      }
      return Values(&values.data()[at], &values.data()[at + count]);
    };
    if (tag == geo_text_tag && at <= text.size()) {
      // Some programs count the zero at the end of the tag.
      std::string words = text.substr(at, count);
      words.resize(words.size() - (words.ends_with('|') ? 1 : 0));
      return words;
    }
    if (tag == 0) {
      return std::vector{at};
    }
    if (tag == geo_keys_tag) {
      return slice(codes);
    }
    return tag == geo_doubles_tag ? slice(doubles) : std::nullopt;
  }
};

bool read_keys(const Fields& fields, Georeferencing& result) {
  if (!fields.contains(geo_keys_tag)) {
    return true;
  }
  KeyTables tables{.doubles = numbers_of(fields, geo_doubles_tag),
                   .text = std::string(text_of(fields, geo_text_tag))};
  for (const double code : numbers_of(fields, geo_keys_tag)) {
    tables.codes.push_back(code >= 0 && code <= 65'535 ? static_cast<std::uint16_t>(code) : 0);
  }
  const std::vector<std::uint16_t>& codes = tables.codes;
  const std::size_t count = codes.size() < 4 ? max_keys : codes[3];
  if (count >= max_keys || codes.size() < 4 * (1 + count)) {
    return false;
  }
  result.keys_minor_revision = codes[2];
  std::size_t values = 0;
  bool is_whole = true;
  for (std::size_t at = 4; at <= 4 * count; at += 4) {
    const auto value = tables.value(codes[at + 1], codes[at + 2], codes[at + 3]);
    values += codes[at + 1] == 0 ? 1 : codes[at + 2] + 1;
    if (value && values + 4 * count < max_key_values) {
      result.keys[codes[at]] = *value;
    } else {
      is_whole = false;
    }
  }
  return is_whole;
}

bool read_placement(const Fields& fields, Georeferencing& result) {
  std::vector<double> scale = numbers_of(fields, pixel_scale_tag);
  const std::vector<double> ties = numbers_of(fields, tie_points_tag);
  const std::vector<double> matrix = numbers_of(fields, matrix_tag);
  for (const auto& numbers : {scale, ties, matrix}) {
    if (!std::ranges::all_of(numbers, [](double number) { return std::isfinite(number); })) {
      return false;
    }
  }
  scale.resize(3);
  const double origin_px = raster_origin_px(result);
  if (scale[0] != 0 && scale[1] != 0 && ties.size() >= 6) {
    // Like GDAL, this takes a negative pixel height for a mistake, and ignores its sign.
    const Affine from_tie{{ties[3], ties[4]}, {scale[0], 0}, {0, -std::abs(scale[1])}};
    result.transform = from_tie.after({.origin = {-ties[0] - origin_px, -ties[1] - origin_px}});
    result.z_scale = scale[2];
    result.z_origin = ties[5] - ties[2] * scale[2];
  } else if (matrix.size() == 16) {
    const Affine stated{{matrix[3], matrix[7]}, {matrix[0], matrix[4]}, {matrix[1], matrix[5]}};
    result.transform = stated.after({.origin = {-origin_px, -origin_px}});
  } else {
    for (std::size_t at = 0; at + 6 <= ties.size(); at += 6) {
      result.control_points.push_back({{ties[at] + origin_px, ties[at + 1] + origin_px},
                                       {ties[at + 3], ties[at + 4]},
                                       ties[at + 5]});
    }
    return ties.size() % 6 == 0 && matrix.empty();
  }
  return true;
}

/// Pointers to the numbers of the RPC model, in the order of the RPC tag.
std::vector<double*> rpc_numbers(Rpc& rpc) {
  std::vector<double*> numbers;
  const auto add = [&](std::span<double> values) {
    for (double& value : values) {
      numbers.push_back(&value);
    }
  };
  add(rpc.errors_m);
  numbers.insert(numbers.end(), {&rpc.row.offset, &rpc.column.offset});
  add(rpc.ground_offsets);
  numbers.insert(numbers.end(), {&rpc.row.scale, &rpc.column.scale});
  add(rpc.ground_scales);
  for (Rpc::Coordinate* coordinate : {&rpc.row, &rpc.column}) {
    add(coordinate->numerator);
    add(coordinate->denominator);
  }
  return numbers;
}

/// The RPC tag counts from the centre of the first pixel.
constexpr double rpc_origin_px = 0.5;

bool read_rpc(const Fields& fields, Georeferencing& result) {
  const std::vector<double> stored = numbers_of(fields, rpc_tag);
  Rpc rpc;
  const std::vector<double*> numbers = rpc_numbers(rpc);
  if (stored.size() != numbers.size()) {
    return !fields.contains(rpc_tag);
  }
  for (std::size_t index = 0; index < stored.size(); ++index) {
    *numbers[index] = stored[index];
  }
  rpc.row.offset += rpc_origin_px;
  rpc.column.offset += rpc_origin_px;
  result.rpc = rpc;
  return true;
}

void set_doubles(IfdWriter& directory, std::uint16_t tag, const std::vector<double>& values) {
  if (!values.empty()) {
    directory.set_values(tag, TIFF_DOUBLE, std::as_bytes(std::span(values)));
  }
}

void set_keys(IfdWriter& directory, const Georeferencing& georeferencing) {
  const std::size_t count = georeferencing.keys.size();
  KeyTables tables;
  std::vector<std::uint16_t> long_codes;
  const auto add_row = [&](std::initializer_list<std::size_t> row) {
    for (const std::size_t code : row) {
      tables.codes.push_back(static_cast<std::uint16_t>(code));
    }
  };
  add_row({1, 1, georeferencing.keys_minor_revision, count});
  for (const auto& [key, value] : georeferencing.keys) {
    if (const auto* words = std::get_if<std::string>(&value)) {
      add_row({key, geo_text_tag, words->size() + 1, tables.text.size()});
      tables.text += *words + '|';
    } else if (const auto* numbers = std::get_if<std::vector<double>>(&value)) {
      add_row({key, geo_doubles_tag, numbers->size(), tables.doubles.size()});
      tables.doubles.insert(tables.doubles.end(), numbers->begin(), numbers->end());
    } else if (const auto code = georeferencing.code(key)) {
      add_row({key, 0, 1, *code});
    } else {
      const auto& codes = std::get<std::vector<std::uint16_t>>(value);
      add_row({key, geo_keys_tag, codes.size(), 4 * (1 + count) + long_codes.size()});
      long_codes.insert(long_codes.end(), codes.begin(), codes.end());
    }
  }
  tables.codes.insert(tables.codes.end(), long_codes.begin(), long_codes.end());
  directory.set_shorts(geo_keys_tag, tables.codes);
  set_doubles(directory, geo_doubles_tag, tables.doubles);
  if (!tables.text.empty()) {
    directory.set_text(geo_text_tag, tables.text);
  }
}

void set_placement(IfdWriter& directory, const Georeferencing& georeferencing) {
  const double origin_px = raster_origin_px(georeferencing);
  if (!georeferencing.transform) {
    std::vector<double> ties;
    for (const auto& [pixel, ground, elevation] : georeferencing.control_points) {
      ties.insert(ties.end(),
                  {pixel.x - origin_px, pixel.y - origin_px, 0, ground.x, ground.y, elevation});
    }
    set_doubles(directory, tie_points_tag, ties);
    return;
  }
  const auto [origin, across, down] =
      georeferencing.transform->after({.origin = {origin_px, origin_px}});
  if (across.y == 0 && down.x == 0 && across.x > 0 && down.y < 0) {
    set_doubles(directory, pixel_scale_tag, {across.x, -down.y, georeferencing.z_scale});
    set_doubles(directory, tie_points_tag, {0, 0, 0, origin.x, origin.y, georeferencing.z_origin});
  } else {
    set_doubles(
        directory, matrix_tag,
        {across.x, down.x, 0, origin.x, across.y, down.y, 0, origin.y, 0, 0, 0, 0, 0, 0, 0, 1});
  }
}

void set_rpc(IfdWriter& directory, Rpc rpc) {
  rpc.row.offset -= rpc_origin_px;
  rpc.column.offset -= rpc_origin_px;
  std::vector<double> stored;
  for (const double* number : rpc_numbers(rpc)) {
    stored.push_back(*number);
  }
  set_doubles(directory, rpc_tag, stored);
}

}  // namespace

bool read_geo_tags(const Ifd& directory, Georeferencing& georeferencing) {
  const Fields fields = directory.fields({pixel_scale_tag, tie_points_tag, matrix_tag, geo_keys_tag,
                                          geo_doubles_tag, geo_text_tag, rpc_tag});
  const bool has_whole_keys = read_keys(fields, georeferencing);
  const bool has_whole_placement = read_placement(fields, georeferencing);
  return read_rpc(fields, georeferencing) && has_whole_keys && has_whole_placement;
}

void set_geo_tags(IfdWriter& directory, const Georeferencing& georeferencing) {
  if (!georeferencing.keys.empty()) {
    set_keys(directory, georeferencing);
  }
  set_placement(directory, georeferencing);
  if (georeferencing.rpc) {
    set_rpc(directory, *georeferencing.rpc);
  }
}

}  // namespace millrace::formats::tiff
