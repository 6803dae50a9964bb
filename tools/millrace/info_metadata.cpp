#include "info_metadata.hpp"

#include <fmt/format.h>

#include "core/units.hpp"

namespace millrace::cli {
namespace {

const char* unit_name(ResolutionUnit unit) {
  if (unit == ResolutionUnit::none) {
    return "none";
  }
  return unit == ResolutionUnit::inch ? "inch" : "cm";
}

Json georeferencing_json(const Georeferencing& ground) {
  if (ground.empty()) {
    return nullptr;
  }
  Json transform;
  if (ground.transform) {
    const auto& [origin, across, down] = *ground.transform;
    transform = {origin.x, across.x, down.x, origin.y, across.y, down.y};
  }
  return {{"crs", text_or_null(ground.crs_name())},
          {"transform", transform},
          {"control_points", ground.control_points.size()},
          {"rpc", ground.rpc.has_value()}};
}

std::string band_text(const BandMetadata& band) {
  std::string text = band.name;
  const auto add = [&](const std::string& part) { text += (text.empty() ? "" : ", ") + part; };
  if (band.is_scaled()) {
    add(fmt::format("scale {} and offset {}, not applied", band.scale, band.offset));
  }
  if (!band.unit.empty()) {
    add("in " + band.unit);
  }
  return text;
}

std::string count_text(std::size_t count, std::string_view what) {
  return count == 0 ? "" : fmt::format("{} {}", count, what);
}

std::string blob_text(const Blob& blob) {
  return blob.empty() ? "" : format_bytes(std::ssize(blob));
}

}  // namespace

Json metadata_json(const Metadata& metadata) {
  Json bands = Json::array();
  for (const BandMetadata& band : metadata.bands) {
    bands.push_back({{"name", text_or_null(band.name)},
                     {"scale", band.scale},
                     {"offset", band.offset},
                     {"unit", text_or_null(band.unit)}});
  }
  const auto& pixel = metadata.pixel_size;
  const auto& resolution = metadata.resolution;
  return {{"georeferencing", georeferencing_json(metadata.georeferencing)},
          {"pixel_size_um", pixel ? Json{pixel->width_um, pixel->height_um} : Json()},
          {"resolution", resolution ? Json{{"across", resolution->across},
                                           {"down", resolution->down},
                                           {"unit", unit_name(resolution->unit)}}
                                    : Json()},
          {"band_metadata", bands},
          {"items", metadata.items},
          {"exif_bytes", metadata.exif.size()},
          {"xmp_bytes", metadata.xmp.size()},
          {"iptc_bytes", metadata.iptc.size()}};
}

std::vector<std::pair<std::string, std::string>> metadata_rows(const Metadata& metadata) {
  const Georeferencing& ground = metadata.georeferencing;
  std::vector<std::pair<std::string, std::string>> rows;
  rows.reserve(metadata.bands.size());
  for (const BandMetadata& band : metadata.bands) {
    rows.emplace_back(fmt::format("band {}", rows.size()), band_text(band));
  }
  rows.emplace_back("CRS", ground.crs_name());
  rows.emplace_back("grid", ground.transform ? describe_grid(*ground.transform) : "");
  rows.emplace_back("tied by", count_text(ground.control_points.size(), "control points"));
  rows.emplace_back("camera", ground.rpc ? "rational polynomials (RPC)" : "");
  if (const auto& pixel = metadata.pixel_size) {
    rows.emplace_back("pixel size",
                      fmt::format("{:g} x {:g} µm", pixel->width_um, pixel->height_um));
  } else if (const auto& resolution = metadata.resolution) {
    rows.emplace_back("resolution", fmt::format("{:g} x {:g}, unit {}", resolution->across,
                                                resolution->down, unit_name(resolution->unit)));
  }
  rows.emplace_back("EXIF", blob_text(metadata.exif));
  rows.emplace_back("XMP", blob_text(metadata.xmp));
  rows.emplace_back("IPTC", blob_text(metadata.iptc));
  return rows;
}

}  // namespace millrace::cli
