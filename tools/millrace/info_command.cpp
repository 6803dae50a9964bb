#include <fmt/format.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "api/json.hpp"
#include "batch/engine.hpp"
#include "commands.hpp"
#include "core/metadata.hpp"
#include "core/units.hpp"
#include "formats/driver.hpp"
#include "job/node.hpp"
#include "job/request.hpp"
#include "job/resources.hpp"
#include "stages/statistics/reductions.hpp"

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
  const auto add = [&](const std::string& detail) { text += (text.empty() ? "" : ", ") + detail; };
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

/// Labels and values for the text output. A value is empty if the image lacks it.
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

using BandStatistics = stages::statistics::Histogram;

/// Measures each band of the file's first plane on a device.
std::vector<BandStatistics> measure_file(const std::filesystem::path& file,
                                         const job::Request::Settings& resources) {
  stages::statistics::Reduction<std::vector<BandStatistics>> reduction;
  const graph::Definition measuring{.name = "statistics", .build = [&](graph::Context& context) {
                                      reduction = stages::statistics::measure_histograms(
                                          context, context.input());
                                      return context.input();
                                    }};
  const job::Job job{.inputs = {{.name = "input", .path = file, .place = "info", .page = 0}},
                     .stages = {{.definition = &measuring, .from = 0, .place = "info"}},
                     .resources = job::read_resources({}, resources)};
  const Report report = batch::Engine().run(job);
  if (report.error) {
    throw Error(*report.error);
  }
  return *reduction.result;
}

Json statistics_json(const BandStatistics& band) {
  const stages::statistics::Summary& summary = band.summary;
  const auto number = [&](double value) {
    return summary.count == 0 ? Json() : number_json(value);
  };
  return {{"count", summary.count},
          {"min", number(summary.minimum)},
          {"max", number(summary.maximum)},
          {"mean", number(summary.mean)},
          {"deviation", number(summary.deviation)},
          {"histogram",
           {{"first_centre", number(band.first_centre)},
            {"bin_width", number(band.bin_width)},
            {"counts", band.counts}}}};
}

std::string statistics_text(const BandStatistics& band) {
  const stages::statistics::Summary& summary = band.summary;
  if (summary.count == 0) {
    return "no valid sample";
  }
  return fmt::format("{} valid, from {:.10g} to {:.10g}, mean {:.7g}, deviation {:.7g}",
                     summary.count, summary.minimum, summary.maximum, summary.mean,
                     summary.deviation);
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

std::int64_t decoded_bytes(const ImageInfo& info) {
  return info.size.area() * info.pixel_bytes();
}

Json planes_json(const Planes& planes, const std::vector<Size>& levels) {
  Json json{{"planes", planes.count}, {"axes", Json::array()}, {"levels", Json::array()}};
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
          {"decoded_bytes", decoded_bytes(info)},
          {"block", {block.width, block.height}},
          {"sequential", header.layout.sequential},
          {"unread_metadata", header.unread_metadata}};
}

/// A row with no value is left out.
void print_info_row(std::string_view label, const std::string& value) {
  if (!value.empty()) {
    fmt::print("  {:<12} {}\n", label, value);
  }
}

std::string planes_text(const Planes& planes) {
  std::string text = planes.count == 1 ? "" : std::to_string(planes.count);
  for (const Axis& axis : planes.axes()) {
    text += fmt::format("{}{} in {}", text.empty() ? "" : ", ", axis.size, axis.name);
    text += axis.step ? fmt::format(" ({:g} {} apart)", *axis.step, axis.unit) : "";
  }
  return text;
}

std::string levels_text(const std::vector<Size>& levels) {
  std::string text;
  for (const Size level : levels) {
    text += fmt::format("{}{} x {}", text.empty() ? "" : ", ", level.width, level.height);
  }
  return text;
}

void print_header(const std::filesystem::path& file, const Planes& planes,
                  const formats::Header& header) {
  const ImageInfo& info = header.info;
  const Size block = header.layout.grid.block;
  fmt::print("{}\n", file.string());
  print_info_row("format", header.format);
  print_info_row("compression", header.compression);
  print_info_row("kind", std::string(image_kind_names.at(static_cast<std::size_t>(info.kind))));
  print_info_row("size", fmt::format("{} x {}, {} decoded", info.size.width, info.size.height,
                                     format_bytes(decoded_bytes(info))));
  print_info_row("planes", planes_text(planes));
  print_info_row("levels", levels_text(header.levels));
  print_info_row("bands", fmt::format("{}, {}", info.bands, colour_name(info.colour)));
  print_info_row("type", fmt::format("{}, white {}", traits(info.type).name, info.white));
  if (info.alpha) {
    print_info_row("alpha", fmt::format("band {}{}", info.alpha->band,
                                        info.alpha->associated ? ", associated" : ""));
  }
  print_info_row("nodata", info.nodata ? fmt::format("{}", *info.nodata) : "none");
  print_info_row("mask", info.masked ? "marks nodata" : "");
  for (const auto& [label, value] : metadata_rows(info.metadata)) {
    print_info_row(label, value);
  }
  if (!info.icc_profile.empty()) {
    print_info_row("ICC profile", format_bytes(std::ssize(info.icc_profile)));
  }
  print_info_row("blocks", fmt::format("{} x {}, read {}", block.width, block.height,
                                       header.layout.sequential ? "from the top" : "in any order"));
  print_info_row("not kept", job::comma_list(header.unread_metadata));
}

}  // namespace

void info_command(const std::filesystem::path& file, const InfoOptions& options, bool json) {
  const std::unique_ptr<formats::Dataset> image = formats::open_image(file);
  const formats::Header header = image->open_plane(0)->header();
  const std::vector<BandStatistics> bands =
      options.stats ? measure_file(file, options.resources) : std::vector<BandStatistics>();
  if (json) {
    Json all = header_json(file, header);
    all.update(planes_json(image->planes(), header.levels));
    all.update(metadata_json(header.info.metadata));
    for (const BandStatistics& band : bands) {
      all["statistics"].push_back(statistics_json(band));
    }
    fmt::print("{}", json_text(all));
  } else {
    print_header(file, image->planes(), header);
    for (std::size_t band = 0; band < bands.size(); ++band) {
      print_info_row(fmt::format("stats {}", band), statistics_text(bands[band]));
    }
  }
}

}  // namespace millrace::cli
