#include "run/engine.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <map>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "device/device.hpp"
#include "memory/governor.hpp"
#include "run/batch_run.hpp"
#include "run/item_run.hpp"

namespace millrace::run {

struct Engine::State {
  /// Devices open side by side.
  struct Berth {
    std::mutex opening;
    std::optional<device::Device> device;
    std::atomic<bool> is_open = false;
  };

  State(const Sharing& sharing, device::ExternalCompiler compiler)
      : options(sharing), cpu_compiler(std::move(compiler)) {}

  Sharing options;
  device::ExternalCompiler cpu_compiler;
  memory::Governor governor{options.reserve};
  std::atomic<bool> has_run = false;
  std::mutex mutex;
  std::map<int, Berth> berths;

  Berth& berth_of(const device::Info& info) {
    const std::scoped_lock lock(mutex);
    return berths[info.index];
  }

  device::Device& open(const device::Info& info, trace::Recorder* recorder) {
    Berth& berth = berth_of(info);
    if (!berth.is_open) {
      const trace::Scope scope(recorder, {trace::Lane::start, "open the device"});
      const std::scoped_lock lock(berth.opening);
      if (!berth.device) {
        berth.device.emplace(info, info.type == "cpu" ? cpu_compiler : nullptr);
        berth.is_open = true;
      }
    }
    return berth.device.value();
  }

  /// Only a device that has yet to open costs a thread.
  std::shared_future<device::Device&> start_opening(const device::Info& info,
                                                    trace::Recorder* recorder) {
    return std::async(berth_of(info).is_open ? std::launch::deferred : std::launch::async,
                      &State::open, this, info, recorder);
  }

  std::vector<device::Device*> open_devices() {
    const std::scoped_lock lock(mutex);
    std::vector<device::Device*> devices;
    for (auto& [index, berth] : berths) {
      if (berth.is_open) {
        devices.push_back(&berth.device.value());
      }
    }
    return devices;
  }

  Loan lend(trace::Recorder* recorder) {
    return {options, governor,
            [this, recorder](const device::Info& info) { return start_opening(info, recorder); },
            has_run.exchange(true) ? 0.0 : 1.0};
  }
};

Engine::Engine(const Sharing& options, device::ExternalCompiler cpu_compiler)
    : state_(std::make_unique<State>(options, std::move(cpu_compiler))) {}

Engine::~Engine() = default;

Report Engine::run(const job::Batch& batch, const Observer& observer, trace::Recorder* recorder) {
  return run_batch(batch, state_->lend(recorder), observer, recorder);
}

Report Engine::run(const job::Job& job, const Observer& observer, trace::Recorder* recorder,
                   Findings* findings) {
  Loan loan = state_->lend(recorder);
  loan.findings = findings;
  return run_item(job, loan, observer, recorder);
}

void Engine::open(const std::vector<device::Info>& devices) {
  std::vector<std::shared_future<device::Device&>> openings;
  openings.reserve(devices.size());
  for (const device::Info& info : devices) {
    openings.push_back(state_->start_opening(info, nullptr));
  }
  std::ranges::for_each(openings, [](const auto& opening) { opening.wait(); });
  if (state_->open_devices().empty()) {
    openings.front().get();
  }
}

bool Engine::is_sound() {
  return std::ranges::all_of(state_->open_devices(), &device::Device::is_responsive);
}

Engine::Holdings Engine::holdings() const {
  Holdings holdings{state_->governor.granted()};
  for (device::Device* device : state_->open_devices()) {
    holdings.kept_device_bytes += device->pooled_bytes();
  }
  return holdings;
}

void Engine::free_buffers() {
  for (device::Device* device : state_->open_devices()) {
    device->clear_pool();
  }
}

}  // namespace millrace::run
