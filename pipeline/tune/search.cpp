#include "tune/search.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"

namespace millrace::tune {
namespace {

constexpr int runs_of_a_candidate = 2;
constexpr std::size_t least_final_rounds = 3;
constexpr std::size_t most_final_rounds = 7;
/// A smaller gain is not followed up.
constexpr double promising = 0.98;

class Search {
 public:
  Search(Rig& rig, double seconds) : rig_(rig), seconds_(seconds) {}

  Findings run(const Space& space) && {
    add_untuned(space.untuned);
    vary(&job::LaunchConfig::scratch_in, space.scratch_places, &Timing::kernel_s, 0.6);
    vary(&job::LaunchConfig::work_item, space.work_items, &Timing::kernel_s, 0.3);
    vary(&job::LaunchConfig::work_group, space.work_groups, &Timing::kernel_s, 0.4);
    const job::LaunchConfig best_kernels = best().shape;
    vary(&job::LaunchConfig::chunk, space.chunks, &Timing::run_s, 0.8);
    vary(&job::LaunchConfig::buffers, space.buffers, &Timing::run_s, 1);
    hold_final({space.untuned, best_kernels, best().shape});
    return std::move(findings_);
  }

 private:
  const Candidate& best() const { return findings_.candidates[best_]; }

  void add_untuned(const job::LaunchConfig& shape) {
    const Rig::Check check = rig_.check(shape);
    if (!check.obstacle.empty()) {
      fail(ErrorKind::device, "the job's sample cannot be run: {}", check.obstacle);
    }
    pixels_ = check.pixels;
    const double start_s = rig_.elapsed_s();
    findings_.candidates.push_back({shape, timings_of(shape)});
    one_run_s_ = (rig_.elapsed_s() - start_s) / runs_of_a_candidate;
  }

  Timings timings_of(const job::LaunchConfig& shape) {
    Timings timings(runs_of_a_candidate);
    std::ranges::generate(timings, [&] { return rig_.time(shape); });
    return timings;
  }

  Candidate trial_of(const job::LaunchConfig& shape) {
    const Rig::Check check = rig_.check(shape);
    if (!check.obstacle.empty()) {
      return {shape, {}, check.obstacle};
    }
    if (check.pixels != pixels_) {
      return {shape, {}, "it gives other pixels"};
    }
    return {shape, timings_of(shape)};
  }

  /// Takes at most `share` of the time that is left before the final.
  template <typename Value>
  void vary(std::optional<Value> job::LaunchConfig::* part, const std::vector<Value>& values,
            Measure measure, double share) {
    const double final_s = std::max(0.2 * seconds_, 3.0 * least_final_rounds * one_run_s_);
    const double end_s = rig_.elapsed_s() + share * (seconds_ - final_s - rig_.elapsed_s());
    double longest_s = (1 + runs_of_a_candidate) * one_run_s_;
    for (const Value& value : values) {
      const double start_s = rig_.elapsed_s();
      if (start_s + longest_s > end_s) {
        ++findings_.untried;
        continue;
      }
      job::LaunchConfig shape = best().shape;
      shape.*part = value;
      const Timings& timings = findings_.candidates.emplace_back(trial_of(shape)).timings;
      if (!timings.empty() &&
          least(timings, measure) < promising * least(best().timings, measure)) {
        best_ = findings_.candidates.size() - 1;
      }
      longest_s = std::max(longest_s, rig_.elapsed_s() - start_s);
    }
  }

  /// The best of many noisy times flatters its shape, so the verdict rests on new ones.
  void hold_final(std::vector<job::LaunchConfig> shapes) {
    shapes.erase(std::ranges::unique(shapes).begin(), shapes.end());
    if (shapes.size() == 1) {
      using enum Findings::Verdict;
      const Findings::Verdict alone = findings_.untried == 0 ? no_rivals : out_of_time;
      findings_.verdict = findings_.candidates.size() > 1 ? untuned : alone;
      return;
    }
    std::vector<Candidate> finalists(shapes.size());
    const double round_s = static_cast<double>(shapes.size()) * one_run_s_;
    std::size_t rounds = 0;
    for (; rounds < most_final_rounds && rig_.elapsed_s() + round_s <= seconds_; ++rounds) {
      for (std::size_t index = 0; index < shapes.size(); ++index) {
        finalists[index].shape = shapes[index];
        finalists[index].timings.push_back(rig_.time(shapes[index]));
      }
    }
    if (rounds >= least_final_rounds) {
      findings_.finalists = std::move(finalists);
      judge();
    }
  }

  /// Where files set the pace, faster kernels do not show in the run, but still free the device.
  void judge() {
    const std::vector<Candidate>& finalists = findings_.finalists;
    const Candidate& untuned = finalists.front();
    const Candidate& fastest = *std::ranges::min_element(
        finalists, {}, [](const Candidate& each) { return median(each.timings, &Timing::run_s); });
    const Candidate& next = finalists[1];
    const bool differs_in_kernels =
        next.shape.chunk == untuned.shape.chunk && next.shape.buffers == untuned.shape.buffers;

    if (beats(fastest.timings, untuned.timings, &Timing::run_s)) {
      findings_.verdict = Findings::Verdict::faster_run;
      findings_.winner = &fastest - finalists.data();
    } else if (differs_in_kernels && beats(next.timings, untuned.timings, &Timing::kernel_s) &&
               !beats(untuned.timings, next.timings, &Timing::run_s)) {
      findings_.verdict = Findings::Verdict::faster_kernels;
      findings_.winner = 1;
    } else {
      findings_.verdict = Findings::Verdict::untuned;
    }
  }

  Rig& rig_;
  double seconds_;
  Findings findings_;
  std::size_t best_ = 0;
  std::size_t pixels_ = 0;
  double one_run_s_ = 0;
};

}  // namespace

Findings search(const Space& space, Rig& rig, double seconds) {
  return Search(rig, seconds).run(space);
}

}  // namespace millrace::tune
