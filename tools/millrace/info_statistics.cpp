#include "info_statistics.hpp"

#include <fmt/format.h>

#include "batch/engine.hpp"
#include "job/resources.hpp"

namespace millrace::cli {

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

}  // namespace millrace::cli
