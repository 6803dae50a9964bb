#include "tune/tune.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "device/self_test.hpp"
#include "run/engine.hpp"
#include "run/findings.hpp"
#include "run/tally.hpp"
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
  SampleRig(const job::Job& job, const run::Preparation& prepared, std::stop_token stop)
      : prepared_(prepared), sample_(job, prepared), stop_(std::move(stop)) {}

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
    if (shape != shape_of(prepared_) && shape.chunk &&
        Size{width, height} != smaller(*shape.chunk, sample_.size())) {
      return {.obstacle = "it does not fit the budget"};
    }
    Check check;
    for (const job::Output& output : sample_.job().outputs) {
      check.pixels = check.pixels * 31 + digest_of(output.path, prepared_.budgets.limits);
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

  const run::Preparation& prepared_;
  run::Stopwatch stopwatch_;
  Sample sample_;
  std::stop_token stop_;
  run::Engine engine_;
  run::Findings measured_{run::Findings::Runs::samples};
};

}  // namespace

Outcome tune(const job::Job& job, double seconds, const Observer& observer) {
  const run::Stopwatch stopwatch;
  job::Job untuned = job;
  untuned.resources.use_tuning = false;
  untuned.resources.device = {job::DeviceChoice::Kind::listed,
                              {device::select_devices(job.resources.device).devices.front().index}};
  const run::Preparation prepared = run::prepare(untuned);
  run::announce(prepared, observer);
  seconds -= stopwatch.seconds();

  SampleRig rig(untuned, prepared, observer.stop);
  rig.calibrate(shape_of(prepared), seconds / runs_in_a_search);
  const Sample& sample = rig.sample();
  return {prepared.device().name, sample.whole(), sample.size(),
          search(space_for(prepared, job.resources.launch, sample.size()), rig, seconds),
          prepared.tuning};
}

Kept keep(const Outcome& outcome) {
  const job::LaunchConfig older = outcome.record.recall().value_or(job::LaunchConfig{});
  const job::LaunchConfig lesson = lesson_of(outcome.findings, older);
  if (lesson != older) {
    lesson == job::LaunchConfig{} ? outcome.record.forget() : outcome.record.remember(lesson);
  }
  return {older, lesson};
}

}  // namespace millrace::tune
