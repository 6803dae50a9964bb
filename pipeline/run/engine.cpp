#include "run/engine.hpp"

#include <atomic>
#include <future>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "core/error.hpp"
#include "device/device.hpp"
#include "memory/governor.hpp"
#include "run/job_run.hpp"
#include "run/preparation.hpp"

namespace millrace::run {
namespace {

Report::Item item_of(const job::Job& job) {
  Report::Item item;
  if (!job.inputs.empty()) {
    item.input = job.inputs.front().path;
  }
  for (const job::Output& output : job.outputs) {
    item.outputs.push_back(output.path);
  }
  return item;
}

}  // namespace

struct Engine::State {
  millrace::Engine::Options options;
  memory::Governor governor;
  std::atomic<bool> has_run = false;
  std::mutex mutex;
  std::map<int, device::Device> devices;

  device::Device& open(const device::Info& info, trace::Recorder* recorder) {
    const trace::Scope scope(recorder, {trace::Lane::start, "open the device"});
    const std::scoped_lock lock(mutex);
    return devices.try_emplace(info.index, info).first->second;
  }
};

Engine::Engine(const millrace::Engine::Options& options) : state_(std::make_unique<State>()) {
  state_->options = options;
}

Engine::~Engine() = default;

Report Engine::run(const job::Job& job, const Observer& observer, trace::Recorder* recorder) {
  const Stopwatch stopwatch;
  Report report{.items = {item_of(job)}};
  std::optional<JobRun> job_run;
  try {
    Preparation prepared = prepare(job, state_->options, recorder, !state_->has_run.exchange(true));
    report.devices = {{prepared.device.name, prepared.device.type}};
    report.warnings = prepared.warnings;
    report.items.front().tuned = prepared.is_tuned;
    announce(prepared, observer);
    const std::shared_future<device::Device&> device =
        std::async(std::launch::async, &State::open, state_.get(), prepared.device, recorder);
    job_run.emplace(job, std::move(prepared), state_->governor, observer, recorder).run(device);
    report.items.front().status = Report::Status::done;
  } catch (...) {
    report.error = current_error();
    report.items.front().error = report.error->what();
  }
  if (job_run) {
    job_run->account(report);
  }
  report.wall_s = stopwatch.seconds();
  return report;
}

}  // namespace millrace::run
