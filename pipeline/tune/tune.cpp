#include "tune/tune.hpp"

#include <algorithm>
#include <utility>

#include "batch/engine.hpp"
#include "batch/job_run.hpp"
#include "batch/tuning_record.hpp"
#include "core/error.hpp"
#include "core/stopwatch.hpp"
#include "device/self_test.hpp"
#include "tune/digest.hpp"
#include "tune/lesson.hpp"
#include "tune/sample.hpp"
#include "tune/space.hpp"

namespace millrace::tune {
namespace {

/// About as many runs as a whole search takes, with room for compiling and for reading back.
constexpr double runs_in_a_search = 150;

/// When the first pass had its buffers, and how long it took to allocate them.
std::pair<double, double> start_of(const trace::Recording& recording) {
  double first_chunk_s = 0;
  double buffers_s = 0;
  for (const trace::Span& span : recording.spans) {
    if (recording.names[span.name] == trace::allocate_activity && first_chunk_s == 0) {
      first_chunk_s = span.end_s;
      buffers_s = span.end_s - span.start_s;
    }
  }
  return {first_chunk_s, buffers_s};
}

class SampleRig final : public Rig {
 public:
  SampleRig(const job::Job& job, const plan::Plan& plan, std::stop_token stop)
      : plan_(plan), sample_(job, plan), stop_(std::move(stop)) {}

  /// Grows the sample until one run of it takes about `run_s`.
  void calibrate(const job::LaunchConfig& shape, double run_s) {
    const Size chunk = shape.chunk.value_or(Size{512, 512});
    sample_.resize(4 * static_cast<double>(chunk.area()), chunk);
    time(shape);
    while (sample_.size() != sample_.whole()) {
      const double growth = run_s / (time(shape).run_s / scale());
      if (growth < 1.5) {
        break;
      }
      sample_.resize(std::min(growth, 16.0) * static_cast<double>(sample_.size().area()), chunk);
    }
  }

  const Sample& sample() const { return sample_; }

  Check check(const job::LaunchConfig& shape) override {
    const Report report = run_sample(shape, nullptr);
    if (report.error) {
      return {.obstacle = report.error->what()};
    }
    const auto [width, height] = report.items.front().chunk;
    if (shape != shape_of(plan_) && shape.chunk &&
        Size{width, height} != smaller(*shape.chunk, sample_.size())) {
      return {.obstacle = "it does not fit the budget"};
    }
    Check check;
    for (const job::Output& output : sample_.job().outputs) {
      check.pixels = check.pixels * 31 + digest_of(output.path, plan_.budgets.limits);
    }
    return check;
  }

  Timing time(const job::LaunchConfig& shape) override {
    trace::Recorder recorder;
    const Report report = run_sample(shape, &recorder);
    if (report.error) {
      throw Error(*report.error);
    }
    const auto [first_chunk_s, buffers_s] = start_of(recorder.recording());
    return {buffers_s + scale() * (report.wall_s - first_chunk_s), scale() * report.busy_s.compute};
  }

  double elapsed_s() const override { return stopwatch_.seconds(); }

 private:
  double scale() const {
    return static_cast<double>(sample_.whole().area()) / static_cast<double>(sample_.size().area());
  }

  Report run_sample(const job::LaunchConfig& shape, trace::Recorder* recorder) {
    job::Job job = sample_.job();
    job.resources.launch = shape;
    // Else the run would also be timed freeing the last one's file.
    for (const job::Output& output : job.outputs) {
      std::filesystem::remove(output.path);
    }
    Report report = engine_.run(job, {.stop = stop_}, recorder, &measured_);
    engine_.free_buffers();
    fail_if_cancelled(stop_);
    return report;
  }

  const plan::Plan& plan_;
  Stopwatch stopwatch_;
  Sample sample_;
  std::stop_token stop_;
  batch::Engine engine_;
  exec::ReductionCache measured_{exec::ReductionCache::Runs::samples};
};

}  // namespace

Outcome tune(const job::Job& job, double seconds, const Observer& observer) {
  const Stopwatch stopwatch;
  job::Job untuned = job;
  untuned.resources.use_tuning = false;
  untuned.resources.device = {job::DeviceChoice::Kind::listed,
                              {device::select_devices(job.resources.device).devices.front().index}};
  plan::BoundJob bound(untuned);
  const plan::Plan plan = batch::plan_for_this_machine(bound, {});
  if (observer.on_device) {
    observer.on_device(plan.devices.front().name);
  }
  if (observer.on_warning) {
    std::ranges::for_each(plan.warnings, observer.on_warning);
  }
  seconds -= stopwatch.seconds();

  SampleRig rig(untuned, plan, observer.stop);
  rig.calibrate(shape_of(plan), seconds / runs_in_a_search);
  const Sample& sample = rig.sample();
  return {plan.devices.front().name, sample.whole(), sample.size(),
          search(space_for(plan, job.resources.launch, sample.size()), rig, seconds),
          plan.tuning_key};
}

Kept keep(const Outcome& outcome) {
  const job::LaunchConfig older = batch::recall_tuning(outcome.key).value_or(job::LaunchConfig{});
  const job::LaunchConfig lesson = lesson_of(outcome.findings, older);
  if (lesson != older) {
    batch::store_tuning(outcome.key, lesson);
  }
  return {older, lesson};
}

}  // namespace millrace::tune
