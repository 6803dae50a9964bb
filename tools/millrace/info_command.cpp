#include "info_command.hpp"

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "api/json.hpp"
#include "core/units.hpp"
#include "formats/driver.hpp"
#include "info_metadata.hpp"
#include "info_statistics.hpp"
#include "job/node.hpp"

namespace millrace::cli {
namespace {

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
