#include "run/engine.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <map>
#include <mutex>

#include "device/device.hpp"
#include "memory/governor.hpp"
#include "run/batch_run.hpp"
#include "run/item_run.hpp"

namespace millrace::run {

struct Engine::State {
  explicit State(const Sharing& sharing) : options(sharing) {}

  Sharing options;
  memory::Governor governor{options.reserve};
  std::atomic<bool> has_run = false;
  std::mutex mutex;
  std::map<int, device::Device> devices;
  std::shared_ptr<device::Stock> stock = std::make_shared<device::Stock>();

  device::Device& open(const device::Info& info, trace::Recorder* recorder) {
    const trace::Scope scope(recorder, {trace::Lane::start, "open the device"});
    const std::scoped_lock lock(mutex);
    return devices.try_emplace(info.index, info, stock).first->second;
  }

  /// Only a device that has yet to open costs a thread.
  std::shared_future<device::Device&> start_opening(const device::Info& info,
                                                    trace::Recorder* recorder) {
    const std::unique_lock lock(mutex, std::try_to_lock);
    if (!lock || !devices.contains(info.index)) {
      return std::async(std::launch::async, &State::open, this, info, recorder);
    }
    std::promise<device::Device&> opened;
    opened.set_value(devices.at(info.index));
    return opened.get_future();
  }

  Loan lend(trace::Recorder* recorder) {
    return {options, governor,
            [this, recorder](const device::Info& info) { return start_opening(info, recorder); },
            has_run.exchange(true) ? 0.0 : 1.0};
  }
};

Engine::Engine(const Sharing& options) : state_(std::make_unique<State>(options)) {}

Engine::~Engine() = default;

Report Engine::run(const job::Batch& batch, bool resume, const Observer& observer,
                   trace::Recorder* recorder) {
  return run_batch(batch, resume, state_->lend(recorder), observer, recorder);
}

Report Engine::run(const job::Job& job, const Observer& observer, trace::Recorder* recorder,
                   Findings* findings) {
  Loan loan = state_->lend(recorder);
  loan.findings = findings;
  return run_item(job, loan, observer, recorder);
}

void Engine::open(const device::Info& device) {
  state_->open(device, nullptr);
}

bool Engine::is_sound() {
  const std::scoped_lock lock(state_->mutex);
  return std::ranges::all_of(state_->devices,
                             [](const auto& entry) { return entry.second.is_sound(); });
}

Engine::Holdings Engine::holdings() const {
  return {state_->governor.granted(), state_->stock->kept_bytes()};
}

void Engine::free_buffers() {
  state_->stock->clear();
}

}  // namespace millrace::run
