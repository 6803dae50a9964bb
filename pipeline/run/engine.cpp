#include "run/engine.hpp"

#include <atomic>
#include <future>
#include <map>
#include <mutex>

#include "device/device.hpp"
#include "memory/governor.hpp"
#include "run/item_run.hpp"

namespace millrace::run {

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
  const auto open_device = [&](const device::Info& info) {
    return std::async(std::launch::async, &State::open, state_.get(), info, recorder).share();
  };
  return run_item(job,
                  {state_->options, state_->governor, open_device, !state_->has_run.exchange(true)},
                  observer, recorder);
}

}  // namespace millrace::run
