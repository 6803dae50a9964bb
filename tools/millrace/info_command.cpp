#include <fmt/format.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "api/image_json.hpp"
#include "batch/engine.hpp"
#include "commands.hpp"
#include "core/metadata.hpp"
#include "core/units.hpp"
#include "core/url.hpp"
#include "formats/driver.hpp"
#include "job/node.hpp"
#include "job/request.hpp"
#include "job/resources.hpp"
#include "plan/bound_job.hpp"
#include "stages/statistics/reductions.hpp"

namespace millrace::cli {
namespace {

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

constexpr PlaneSpan whole_stack{.along_z = true, .along_t = true, .across_pages = true};

bool can_be_measured_together(const std::filesystem::path& file) {
  const job::Job reading{.inputs = {{.name = "input", .path = file}}};
  plan::BoundJob bound(reading);
  return bound.planes().series.size() <= 1 && bound.make_uniform(0);
}

/// Measures all planes together, or else only the first.
std::vector<BandStatistics> measure_file(const std::filesystem::path& file, bool of_all_planes,
                                         const job::Request::Settings& resources) {
  stages::statistics::Reduction<std::vector<BandStatistics>> reduction;
  const graph::Definition measuring{.name = "statistics", .build = [&](graph::Context& context) {
                                      reduction = stages::statistics::measure_histograms(
                                          context, context.input(), whole_stack);
                                      return context.input();
                                    }};
  const job::Job job{.inputs = {{.name = "input",
                                 .path = file,
                                 .place = "info",
                                 .page = of_all_planes ? std::nullopt : std::optional(0)}},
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
  fmt::print("{}\n", shown_path(file.native()));
  print_info_row("format", header.format);
  print_info_row("compression", header.compression);
  print_info_row("kind", std::string(image_kind_names.at(static_cast<std::size_t>(info.kind))));
  print_info_row("size", fmt::format("{} x {}, {} decoded", info.size.width, info.size.height,
                                     format_bytes(info.size.area() * info.pixel_bytes())));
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
  const bool is_one_stack = options.stats && can_be_measured_together(file);
  const std::vector<BandStatistics> bands =
      options.stats ? measure_file(file, is_one_stack, options.resources)
                    : std::vector<BandStatistics>();
  const std::int64_t measured_planes = is_one_stack ? image->planes().count : 1;
  if (json) {
    Json all = image_json(shown_path(file.native()), header, image->planes());
    for (const BandStatistics& band : bands) {
      all["statistics"].push_back(statistics_json(band));
    }
    if (options.stats) {
      all["measured_planes"] = measured_planes;
    }
    fmt::print("{}", json_text(all));
  } else {
    print_header(file, image->planes(), header);
    if (options.stats && image->planes().count > 1) {
      print_info_row("measured",
                     is_one_stack ? "all planes together" : "page 0, since the planes differ");
    }
    for (std::size_t band = 0; band < bands.size(); ++band) {
      print_info_row(fmt::format("stats {}", band), statistics_text(bands[band]));
    }
  }
}

}  // namespace millrace::cli
