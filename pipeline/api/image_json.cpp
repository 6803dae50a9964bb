#include "api/image_json.hpp"

#include <string>
#include <vector>

namespace millrace {
namespace {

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

Json planes_json(const Planes& planes, const std::vector<Size>& levels) {
  Json json{{"planes", planes.count},
            {"series", planes.all_series().size()},
            {"axes", Json::array()},
            {"levels", Json::array()}};
  for (const Axis& axis : planes.axes()) {
    json["axes"].push_back({{"name", std::string(1, axis.name)},
                            {"size", axis.size},
                            {"step", axis.step ? Json(*axis.step) : Json()},
                            {"unit", text_or_null(axis.unit)}});
  }
  for (const Size level : levels) {
    json["levels"].push_back({level.width, level.height});
  }
  return json;
}

Json header_json(const std::filesystem::path& file, const formats::Header& header) {
  const ImageInfo& info = header.info;
  const Size block = header.layout.grid.block;
  Json alpha;
  if (info.alpha) {
    alpha = {{"band", info.alpha->band}, {"associated", info.alpha->associated}};
  }
  return {{"path", file.string()},
          {"format", header.format},
          {"compression", text_or_null(header.compression)},
          {"kind", image_kind_names.at(static_cast<std::size_t>(info.kind))},
          {"width", info.size.width},
          {"height", info.size.height},
          {"bands", info.bands},
          {"type", traits(info.type).name},
          {"white", number_json(info.white)},
          {"colour", colour_name(info.colour)},
          {"alpha", alpha},
          {"nodata", info.nodata ? number_json(*info.nodata) : Json()},
          {"masked", info.masked},
          {"scaled", info.metadata.is_scaled()},
          {"icc_profile_bytes", info.icc_profile.size()},
          {"decoded_bytes", info.size.area() * info.pixel_bytes()},
          {"block", {block.width, block.height}},
          {"sequential", header.layout.sequential},
          {"unread_metadata", header.unread_metadata}};
}

}  // namespace

Json image_json(const std::filesystem::path& file, const formats::Header& header,
                const Planes& planes) {
  Json json = header_json(file, header);
  json.update(planes_json(planes, header.levels));
  json.update(metadata_json(header.info.metadata));
  return json;
}

const char* colour_name(Colour colour) {
  switch (colour) {
    case Colour::rgb:
      return "rgb";
    case Colour::cmyk:
      return "cmyk";
    case Colour::grey:
      break;
  }
  return "grey";
}

const char* unit_name(ResolutionUnit unit) {
  if (unit == ResolutionUnit::none) {
    return "none";
  }
  return unit == ResolutionUnit::inch ? "inch" : "cm";
}

}  // namespace millrace
