#include "tune/search.hpp"
#include <algorithm>
#include <utility>
#include "core/error.hpp"

namespace millrace::tune {
namespace {

std::vector<double> sorted(const Timings& timings, Metric metric) {
  std::vector<double> seconds(timings.size());
  std::ranges::transform(timings, seconds.begin(), metric);
  std::ranges::sort(seconds);
  return seconds;
}

double spread_s(const Timings& timings, Metric metric) {
  const std::vector<double> seconds = sorted(timings, metric);
  return seconds.at(seconds.size() - (seconds.size() >= 5 ? 2 : 1)) - seconds.front();
}

constexpr int runs_per_candidate = 2;
constexpr std::size_t min_final_rounds = 3;
constexpr std::size_t max_final_rounds = 7;
/// A candidate becomes the best only if its time is below this fraction of the best so far.
constexpr double improvement_ratio = 0.98;

class Search {
 public:
  Search(Runner& runner, double seconds) : runner_(runner), seconds_(seconds) {}

  SearchResult run(const SearchSpace& space) && {
    add_untuned(space.untuned);
    vary(&job::LaunchConfig::scratch_in, space.scratch_places, &Timing::kernel_s, 0.6);
    vary(&job::LaunchConfig::work_item, space.work_items, &Timing::kernel_s, 0.3);
    vary(&job::LaunchConfig::work_group, space.work_groups, &Timing::kernel_s, 0.4);
    const job::LaunchConfig best_kernels = best().config;
    vary(&job::LaunchConfig::chunk, space.chunks, &Timing::run_s, 0.8);
    vary(&job::LaunchConfig::buffers, space.buffers, &Timing::run_s, 1);
    time_finalists({space.untuned, best_kernels, best().config});
    return std::move(result_);
  }

 private:
  const Candidate& best() const { return result_.candidates[best_]; }

  void add_untuned(const job::LaunchConfig& config) {
    const Runner::Check check = runner_.check(config);
    if (!check.obstacle.empty()) {
      fail(ErrorKind::device, "the job's sample cannot be run: {}", check.obstacle);
    }
    digest_ = check.digest;
    const double start_s = runner_.elapsed_s();
    result_.candidates.push_back({config, timings_of(config)});
    one_run_s_ = (runner_.elapsed_s() - start_s) / runs_per_candidate;
  }

  Timings timings_of(const job::LaunchConfig& config) {
    Timings timings(runs_per_candidate);
    std::ranges::generate(timings, [&] { return runner_.time(config); });
    return timings;
  }

  Candidate try_config(const job::LaunchConfig& config) {
    const Runner::Check check = runner_.check(config);
    if (!check.obstacle.empty()) {
      return {config, {}, check.obstacle};
    }
    if (check.digest != digest_) {
      return {config, {}, "it gives other pixels"};
    }
    return {config, timings_of(config)};
  }

  /// Tries `values` for one field, within `fraction` of the time left before the finalists' runs.
  template <typename Value>
  void vary(std::optional<Value> job::LaunchConfig::* field, const std::vector<Value>& values,
            Metric metric, double fraction) {
    const double final_s = std::max(0.2 * seconds_, 3.0 * min_final_rounds * one_run_s_);
    const double end_s =
        runner_.elapsed_s() + fraction * (seconds_ - final_s - runner_.elapsed_s());
    double longest_s = (1 + runs_per_candidate) * one_run_s_;
    for (const Value& value : values) {
      const double start_s = runner_.elapsed_s();
      if (start_s + longest_s > end_s) {
        ++result_.untried;
        continue;
      }
      job::LaunchConfig config = best().config;
      config.*field = value;
      const Timings& timings = result_.candidates.emplace_back(try_config(config)).timings;
      if (!timings.empty() &&
          minimum(timings, metric) < improvement_ratio * minimum(best().timings, metric)) {
        best_ = result_.candidates.size() - 1;
      }
      longest_s = std::max(longest_s, runner_.elapsed_s() - start_s);
    }
  }

  /// The best of many noisy times is biased low, so the verdict rests on fresh runs.
  void time_finalists(std::vector<job::LaunchConfig> configs) {
    configs.erase(std::ranges::unique(configs).begin(), configs.end());
    if (configs.size() == 1) {
      using enum SearchResult::Verdict;
      const SearchResult::Verdict alone = result_.untried == 0 ? nothing_to_search : out_of_time;
      result_.verdict = result_.candidates.size() > 1 ? untuned : alone;
      return;
    }
    std::vector<Candidate> finalists(configs.size());
    const double round_s = static_cast<double>(configs.size()) * one_run_s_;
    std::size_t rounds = 0;
    for (; rounds < max_final_rounds && runner_.elapsed_s() + round_s <= seconds_; ++rounds) {
      for (std::size_t index = 0; index < configs.size(); ++index) {
        finalists[index].config = configs[index];
        finalists[index].timings.push_back(runner_.time(configs[index]));
      }
    }
    if (rounds >= min_final_rounds) {
      result_.finalists = std::move(finalists);
      choose_winner();
    }
  }

  /// Faster kernels can win without a faster run: in a job limited by I/O they still free the
  /// device.
  void choose_winner() {
    const std::vector<Candidate>& finalists = result_.finalists;
    const Candidate& untuned = finalists.front();
    const Candidate& fastest = *std::ranges::min_element(
        finalists, {}, [](const Candidate& each) { return median(each.timings, &Timing::run_s); });
    const Candidate& next = finalists[1];
    const bool differs_in_kernels =
        next.config.chunk == untuned.config.chunk && next.config.buffers == untuned.config.buffers;

    if (beats(fastest.timings, untuned.timings, &Timing::run_s)) {
      result_.verdict = SearchResult::Verdict::faster_run;
      result_.winner = &fastest - finalists.data();
    } else if (differs_in_kernels && beats(next.timings, untuned.timings, &Timing::kernel_s) &&
               !beats(untuned.timings, next.timings, &Timing::run_s)) {
      result_.verdict = SearchResult::Verdict::faster_kernels;
      result_.winner = 1;
    } else {
      result_.verdict = SearchResult::Verdict::untuned;
    }
  }

  Runner& runner_;
  double seconds_;
  SearchResult result_;
  std::size_t best_ = 0;
  std::size_t digest_ = 0;
  double one_run_s_ = 0;
};

}  // namespace

double minimum(const Timings& timings, Metric metric) {
  return sorted(timings, metric).at(0);
}

double median(const Timings& timings, Metric metric) {
  const std::vector<double> seconds = sorted(timings, metric);
  return (seconds.at((seconds.size() - 1) / 2) + seconds.at(seconds.size() / 2)) / 2;
}

double noise_s(const Timings& one, const Timings& other, Metric metric) {
  return std::max({spread_s(one, metric), spread_s(other, metric), 0.03 * median(one, metric)});
}

bool beats(const Timings& challenger, const Timings& baseline, Metric metric) {
  return median(baseline, metric) - median(challenger, metric) >
         noise_s(baseline, challenger, metric);
}

SearchResult search(const SearchSpace& space, Runner& runner, double seconds) {
  return Search(runner, seconds).run(space);
}

job::LaunchConfig config_to_remember(const SearchResult& result,
                                     const job::LaunchConfig& previous) {
  if (result.verdict == SearchResult::Verdict::out_of_time) {
    return previous;
  }
  const job::LaunchConfig& untuned = result.candidates.front().config;
  const job::LaunchConfig& winner =
      result.winner == 0 ? untuned : result.finalists[result.winner].config;

  job::LaunchConfig updated = previous;
  const auto update = [&](auto field) {
    const bool was_varied = std::ranges::any_of(result.candidates, [&](const Candidate& each) {
      return each.config.*field != untuned.*field;
    });
    if (winner.*field != untuned.*field) {
      updated.*field = winner.*field;
    } else if (was_varied && result.untried == 0) {
      (updated.*field).reset();
    }
  };
  update(&job::LaunchConfig::chunk);
  update(&job::LaunchConfig::buffers);
  update(&job::LaunchConfig::work_group);
  update(&job::LaunchConfig::work_item);
  update(&job::LaunchConfig::scratch_in);
  return updated;
}

}  // namespace millrace::tune
