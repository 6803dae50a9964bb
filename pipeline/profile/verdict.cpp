#include "profile/verdict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>
#include <map>
#include <string_view>
#include <vector>

#include "formats/driver.hpp"
#include "profile/text.hpp"

namespace millrace::profile {
namespace {

struct Remedy {
  bool applies = true;
  std::string_view text;
};

/// Lists the first three remedies that apply, as "a, b or c".
std::string list_remedies(std::initializer_list<Remedy> remedies) {
  std::vector<std::string_view> chosen;
  for (const Remedy& remedy : remedies) {
    if (remedy.applies && chosen.size() < 3) {
      chosen.push_back(remedy.text);
    }
  }
  std::string list;
  for (std::size_t index = 0; index < chosen.size(); ++index) {
    if (index > 0) {
      list += index + 1 == chosen.size() ? " or " : ", ";
    }
    list += chosen[index];
  }
  return list;
}

bool ran_on_gpu(const Report& report) {
  return !report.devices.empty() && report.devices.front().type == "gpu";
}

std::map<std::string_view, std::string> remedies_by_lane(const Report& report,
                                                         const JobSettings& settings) {
  const bool decodes_twice = std::ranges::any_of(
      report.items, [](const Report::Item& item) { return item.decoded_ratio > 1.25; });
  const Report::Memory& memory = report.memory;
  const Remedy budget{memory.device_peak_bytes > memory.device_budget_bytes / 2,
                      "a larger `--device-memory`"};
  const Remedy threads{settings.spare_cores, "more `--threads`"};
  const Remedy encoder{settings.device_could_deflate && ran_on_gpu(report), "`encoder: device`"};
  const Remedy tune{true, "`millrace tune`"};
  const Remedy one_job{true, "more of the work in one job, so that pixels cross the bus once"};
  return {
      {"read",
       list_remedies({{decodes_twice, "a larger `--host-memory` to decode each block only once"},
                      threads,
                      {true, "a faster disk"},
                      {true, "tiled TIFF input with little or no compression"}})},
      {"decode", list_remedies({budget, {true, "`decoder: host`"}, {true, "a faster GPU"}})},
      {"upload", list_remedies({budget, tune, one_job})},
      {"compute", list_remedies({tune,
                                 {!settings.fast_math, "`--fast-math`"},
                                 budget,
                                 {true, ran_on_gpu(report) ? "a faster GPU" : "a GPU"}})},
      {"deflate", list_remedies({{true, "`encoder: host`"}, {true, "`compression: none`"}})},
      {"download", list_remedies({{encoder.applies && report.busy_s.deflate == 0, encoder.text},
                                  {true, "a narrower output `type`"},
                                  one_job})},
      {"encode", list_remedies({encoder,
                                {settings.high_level, "`compression_level: 1`"},
                                threads,
                                {settings.png, "TIFF output, which deflates faster"},
                                {settings.other_format, "TIFF output, which all cores encode"},
                                {settings.compressed_tiff, "`compression: none`"},
                                {!settings.other_format, "a machine with more cores"}})},
      {"write",
       list_remedies({{settings.other_format, "TIFF output, as this format encodes in that step"},
                      {settings.compressed_tiff || !settings.other_format, "a faster disk"},
                      {settings.uncompressed_tiff, "`compression: deflate` for fewer bytes"}})}};
}

/// Returns a clause that names the longest row of an overhead lane, or nothing if it has no rows.
std::string longest_row_clause(const Analysis& analysis, Lane lane) {
  const auto longest = std::ranges::max_element(
      analysis.rows, {}, [lane](const Row& row) { return row.lane == lane ? row.active_s : -1; });
  if (longest == analysis.rows.end() || longest->lane != lane) {
    return "";
  }
  return fmt::format(", the longest phase being \"{}\"", longest->name);
}

std::string fraction_of_wall(double seconds, const Analysis& analysis) {
  return fmt::format("{} of {}", format_seconds(seconds), format_seconds(analysis.wall_s));
}

std::string start_verdict(const Analysis& analysis, const JobSettings& settings) {
  double joining_s = 0;
  double compiling_s = 0;
  double allocating_s = 0;
  for (const Row& row : analysis.rows) {
    compiling_s +=
        row.name == trace::compile_activity || row.name == first_launches ? row.active_s : 0;
    allocating_s += row.name == trace::allocate_activity ? row.active_s : 0;
    joining_s += row.name == trace::join_activity ? row.active_s : 0;
  }
  if (joining_s > analysis.start_s / 2) {
    return fmt::format("Joining the tiles of objects on the host limits this run ({}); try {}.",
                       fraction_of_wall(joining_s, analysis),
                       list_remedies({{settings.spare_cores, "more `--threads`"},
                                      {true, "a mask whose objects are smaller"},
                                      {true, "a machine with faster cores"}}));
  }
  const bool compiled = compiling_s > analysis.start_s / 2;
  const bool allocated = allocating_s > analysis.start_s / 2;
  const bool is_fixed = !compiled && !allocated;
  return fmt::format(
      "Start-up limits this run ({}{}), not the work on pixels; try {}.",
      fraction_of_wall(analysis.start_s, analysis), longest_row_clause(analysis, Lane::start),
      list_remedies({{compiled, "a second run, since compiled kernels are kept"},
                     {allocated, "a smaller `--chunk` or `--device-memory`"},
                     {is_fixed, "more work in each run, since this cost is fixed"}}));
}

std::string finish_verdict(const Analysis& analysis, const JobSettings& settings) {
  return fmt::format(
      "Finishing the files limits this run ({}{}), not the work on pixels; try {}.",
      fraction_of_wall(analysis.finish_s, analysis), longest_row_clause(analysis, Lane::finish),
      list_remedies({{settings.other_format, "TIFF output"},
                     {true, "a faster disk"},
                     {settings.sync, "`sync: false` if a power cut may cost the file"}}));
}

/// The busy time of the busiest lane. All kernels share one queue, so their times add up.
double limit_seconds(const Report::Busy& busy) {
  return std::max({busy.read, busy.upload, busy.decode + busy.compute + busy.deflate, busy.download,
                   busy.encode, busy.write});
}

bool mostly_waits(const Analysis& analysis) {
  double active_s = 0;
  for (const Row& row : analysis.rows) {
    active_s += is_overhead(row.lane) ? 0 : row.active_s;
  }
  return active_s < analysis.pixel_work_s / 2;
}

std::string pixel_work_verdict(const Analysis& analysis, const Report& report,
                               const JobSettings& settings) {
  const std::string& limit = report.limited_by;
  const std::string_view lane = limiting_lane(report);
  std::string time = fraction_of_wall(limit_seconds(report.busy_s), analysis);
  if (report.busy_s.decode + report.busy_s.deflate > 0 &&
      (lane == "decode" || lane == "compute" || lane == "deflate")) {
    time += " for the device's stages and codecs together";
  }
  if (mostly_waits(analysis)) {
    return fmt::format(
        "The longest step is {} ({}), but the run mostly waits between steps; try a larger "
        "`--chunk` or budget, `millrace tune` or a machine with less else to do.",
        limit, time);
  }
  return fmt::format("The {} step limits this run ({}); try {}.", limit, time,
                     remedies_by_lane(report, settings).at(lane));
}

}  // namespace

JobSettings settings_of(const job::Job& job, int cores) {
  JobSettings settings{.fast_math = job.resources.fast_math,
                       .spare_cores = job.resources.threads.value_or(cores) < cores};
  for (const job::Output& output : job.outputs) {
    const formats::Driver* driver = formats::builtin_drivers().find_writer(output.path);
    const formats::WriteAbilities format = driver ? driver->abilities() : formats::WriteAbilities{};
    const Compression compression = output.format.compression.value_or(Compression::deflate);
    settings.sync |= output.format.sync;
    const bool is_high_level = output.format.compression_level.value_or(1) > 1;
    settings.high_level |= is_high_level;
    settings.device_could_deflate |=
        format.has_compression_key && compression == Compression::deflate && !is_high_level &&
        output.format.tile_px != 0 && output.format.encoder != CodecChoice::device;
    settings.compressed_tiff |= format.has_compression_key && compression != Compression::none;
    settings.uncompressed_tiff |= format.has_compression_key && compression == Compression::none;
    settings.png |= driver != nullptr && driver->traits().name == "PNG";
    settings.other_format |= !format.encodes_in_parallel;
  }
  return settings;
}

std::string verdict(const Analysis& analysis, const Report& report, const JobSettings& settings) {
  if (report.limited_by.empty()) {
    return "The run ended before any step was timed.";
  }
  const double pixel_work_s = std::max(analysis.pixel_work_s, limit_seconds(report.busy_s));
  if (pixel_work_s >= std::max(analysis.start_s, analysis.finish_s)) {
    return pixel_work_verdict(analysis, report, settings);
  }
  return analysis.start_s >= analysis.finish_s ? start_verdict(analysis, settings)
                                               : finish_verdict(analysis, settings);
}

}  // namespace millrace::profile
