#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "api/json.hpp"
#include "batch/tuning_record.hpp"
#include "commands.hpp"
#include "core/error.hpp"
#include "job_arguments.hpp"
#include "process.hpp"
#include "tune/tune.hpp"

namespace millrace::cli {
namespace {

using tune::Candidate;
using tune::Timing;
using Verdict = tune::SearchResult::Verdict;
using Statistic = double (*)(const tune::Timings&, tune::Metric);

Json candidates_json(const std::vector<Candidate>& candidates, Statistic statistic) {
  Json list = Json::array();
  for (const Candidate& candidate : candidates) {
    Json row{{"chunk", "auto"}, {"scratch_in", "auto"}};
    for (const auto& [key, value] : batch::settings_of(candidate.config)) {
      row[key] = value;
    }
    const bool was_timed = !candidate.timings.empty();
    row["kernel_s"] = was_timed ? Json(statistic(candidate.timings, &Timing::kernel_s)) : Json();
    row["run_s"] = was_timed ? Json(statistic(candidate.timings, &Timing::run_s)) : Json();
    row["obstacle"] = text_or_null(candidate.obstacle);
    list.push_back(row);
  }
  return list;
}

std::string flags_of(const job::LaunchConfig& config) {
  std::string flags;
  for (auto [key, value] : batch::settings_of(config)) {
    std::ranges::replace(key, '_', '-');
    flags += fmt::format("{}--{} {}", flags.empty() ? "" : " ", key, value);
  }
  return flags;
}

std::string verdict_text(const tune::SearchResult& search) {
  if (search.verdict == Verdict::out_of_time) {
    return "There was no time to compare shapes, so nothing has changed; give more --seconds.";
  }
  if (search.verdict == Verdict::nothing_to_search) {
    return "The job sets all of the shape, so there is nothing to search.";
  }
  if (search.verdict == Verdict::untuned) {
    return "No shape beats the untuned one by more than the noise.";
  }
  const bool is_run = search.verdict == Verdict::faster_run;
  const tune::Metric metric = is_run ? &Timing::run_s : &Timing::kernel_s;
  const tune::Timings& untuned = search.finalists.front().timings;
  const Candidate& winner = search.finalists[search.winner];
  const double untuned_s = tune::median(untuned, metric);
  return fmt::format("{} makes the {} take {:.0f}% less time, against noise of {:.0f}%.",
                     flags_of(winner.config), is_run ? "run" : "kernels, but not the run,",
                     100 * (1 - tune::median(winner.timings, metric) / untuned_s),
                     100 * tune::noise_s(untuned, winner.timings, metric) / untuned_s);
}

Json tuning_json(const tune::Outcome& outcome) {
  const tune::SearchResult& search = outcome.search;
  const Json finalists = candidates_json(search.finalists, tune::median);
  return {{"device", outcome.device},
          {"size", {outcome.full_size.width, outcome.full_size.height}},
          {"sample", {outcome.sample.width, outcome.sample.height}},
          {"candidates", candidates_json(search.candidates, tune::minimum)},
          {"untried", search.untried},
          {"finalists", finalists},
          {"winner", search.winner == 0 ? Json() : finalists[search.winner]},
          {"verdict", verdict_text(search)}};
}

void print_candidates(const Json& rows) {
  constexpr std::string_view columns = "  {:<12} {:>7} {:>10} {:>9} {:>8} {:>10} {:>10}  {}\n";
  fmt::print(columns, "chunk", "buffers", "work-group", "work-item", "scratch", "kernels ms",
             "run ms", "pixels");
  for (const Json& row : rows) {
    const auto text = [&](const char* key) { return row[key].get<std::string>(); };
    const auto milliseconds = [&](const char* key) {
      return row[key].is_null() ? "-" : fmt::format("{:.1f}", 1000 * row[key].get<double>());
    };
    const std::string same = &row == &rows.front() ? "untuned" : "the same";
    fmt::print(columns, text("chunk"), text("buffers"), text("work_group"), text("work_item"),
               text("scratch_in"), milliseconds("kernel_s"), milliseconds("run_s"),
               row["obstacle"].is_null() ? same : "out: " + text("obstacle"));
  }
}

void print_tuning(const tune::Outcome& outcome, const Json& json) {
  fmt::print("{}: times for {} x {}, from a sample of {} x {}\n\nThe best of each shape's runs:\n",
             outcome.device, outcome.full_size.width, outcome.full_size.height,
             outcome.sample.width, outcome.sample.height);
  print_candidates(json["candidates"]);
  if (outcome.search.untried > 0) {
    fmt::print("  There was no time for {} more.\n", outcome.search.untried);
  }
  if (!outcome.search.finalists.empty()) {
    fmt::print("\nThe medians of {} new runs, taken in turn:\n",
               outcome.search.finalists.front().timings.size());
    print_candidates(json["finalists"]);
  }
  fmt::print("\n{}\n", json["verdict"].get<std::string>());
}

/// The result is worth showing even if it cannot be stored.
tune::TunedConfig remember_or_warn(const tune::Outcome& outcome) {
  try {
    return tune::remember(outcome);
  } catch (const Error& error) {
    show_warning(fmt::format("the result is not remembered: {}", error.what()));
    return {};
  }
}

void print_tuned(const tune::TunedConfig& tuned) {
  if (tuned.now != job::LaunchConfig{}) {
    fmt::print("Runs of these kernels on this device {} use {}\n",
               tuned.now == tuned.before ? "still" : "will", flags_of(tuned.now));
  } else if (tuned.before != tuned.now) {
    fmt::print("They will no longer use {}\n", flags_of(tuned.before));
  }
}

Observer observer_of(const TuneOptions& options, const std::stop_token& stop) {
  const auto on_device = [options](const std::string& name) {
    if (!options.quiet) {
      print_to_stderr(
          fmt::format("millrace: tuning on {} for up to {} s\n", name, options.seconds));
    }
  };
  return {.on_device = on_device, .on_warning = show_warning, .stop = stop};
}

}  // namespace

int tune_command(const JobArguments& arguments, const TuneOptions& options, bool as_json) {
  if (!std::isfinite(options.seconds) || options.seconds <= 0) {
    fail(ErrorKind::job, "--seconds is {}; it must be a number above 0", options.seconds);
  }
  std::optional<Interrupts> interrupts;
  try {
    const job::Batch batch = batch_of(arguments);
    const std::stop_token stop = interrupts.emplace().stop_token();
    const tune::Outcome outcome =
        tune::tune(first_item(batch), options.seconds, observer_of(options, stop));
    Json json = tuning_json(outcome);
    const tune::TunedConfig tuned = remember_or_warn(outcome);
    json["remembered"] = text_or_null(flags_of(tuned.now));
    if (as_json) {
      fmt::print("{}", json_text(json));
    } else {
      print_tuning(outcome, json);
      print_tuned(tuned);
    }
    return 0;
  } catch (...) {
    return show_failure(current_error(), interrupts);
  }
}

}  // namespace millrace::cli
