#include "exec/devices.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"

namespace millrace::exec {
namespace {

struct DeviceFailure {
  std::string message;
  bool is_out_of_memory = false;
};

DeviceFailure failure_of(const DeviceState& state) {
  try {
    std::rethrow_exception(state.failure);
  } catch (const device::OutOfDeviceMemory& error) {
    return {error.what(), true};
  } catch (...) {
    return {current_error().what()};
  }
}

}  // namespace

std::shared_future<device::Device&> DevicePool::open(const device::Info& info,
                                                     trace::Recorder* recorder) {
  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_[info.index];
  const auto open_entry = [this, &entry, info, recorder]() -> device::Device& {
    if (!entry.is_open) {
      const trace::Scope scope(recorder, {trace::Lane::start, "open the device"});
      const std::scoped_lock opening(entry.opening);
      if (!entry.device) {
        entry.device.emplace(info, compiler_);
        entry.is_open = true;
      }
    }
    return entry.device.value();
  };
  // Only a device that has yet to open costs a thread.
  return std::async(entry.is_open ? std::launch::deferred : std::launch::async, open_entry);
}

std::vector<device::Device*> DevicePool::open_devices() const {
  const std::scoped_lock lock(mutex_);
  std::vector<device::Device*> devices;
  for (auto& [index, entry] : entries_) {
    if (entry.is_open) {
      devices.push_back(&entry.device.value());
    }
  }
  return devices;
}

void DeviceSet::open(const std::vector<device::Info>& devices, trace::Recorder* recorder) {
  if (!states_.empty()) {
    return;
  }
  const auto is_lost = [&](const device::Info& info) { return lost_.contains(info.index); };
  for (const device::Info& info : devices) {
    DeviceState& state = states_.emplace_back(DeviceState{{info.name, info.type, info.index}});
    state.is_dropped = is_lost(info) && !std::ranges::all_of(devices, is_lost);
    if (!state.is_dropped) {
      state.device = pool_.open(info, recorder);
    }
  }
}

std::vector<DevicePass> DeviceSet::assign(const plan::Plan& plan, const plan::PlannedPass& planned,
                                          const std::vector<plan::Store>& stores, std::int64_t most,
                                          memory::Governor& governor) {
  std::multimap<std::int64_t, std::size_t> by_load;
  for (std::size_t nth = 0; nth < states_.size(); ++nth) {
    states_[nth].failure = nullptr;
    if (!states_[nth].is_dropped) {
      by_load.emplace(governor.granted_on(states_[nth].report.index), nth);
    }
  }

  std::map<int, DevicePass> by_index;
  for (auto next = by_load.begin(); next != by_load.end() && std::ssize(by_index) < most; ++next) {
    const std::size_t nth = next->second;
    const plan::Budgets& own = plan.device_budgets[nth];
    const bool is_like_first = plan.devices[nth].identity() == plan.devices.front().identity();
    const plan::Limits& limits = is_like_first ? plan.budgets.limits : own.limits;
    std::optional<plan::PlannedPass> adapted =
        is_like_first ? planned : plan::for_other_device(planned, stores, limits);
    if (adapted) {
      by_index.emplace(states_[nth].report.index,
                       DevicePass{states_[nth], limits, own.capacity, std::move(*adapted)});
    }
  }
  if (by_index.empty()) {
    throw device::OutOfDeviceMemory("the chunks fit none of the devices that are left");
  }

  std::vector<DevicePass> passes;
  passes.reserve(by_index.size());
  for (auto& [index, pass] : by_index) {
    passes.push_back(std::move(pass));
  }
  return passes;
}

std::vector<std::string> DeviceSet::drop_failed() {
  std::vector<std::string> warnings;
  const auto works = [](const DeviceState& state) { return !state.is_dropped && !state.failure; };
  for (DeviceState& state : states_) {
    if (!state.failure) {
      continue;
    }
    const DeviceFailure failure = failure_of(state);
    if (!failure.is_out_of_memory && std::ranges::none_of(states_, works)) {
      // A device that was dropped only for lack of memory is better than none.
      for (DeviceState& other : states_) {
        other.is_dropped &= !other.device.valid() || !other.report.error.empty();
      }
    }
    if (std::ranges::any_of(states_, works)) {
      state.is_dropped = true;
      state.report.error = failure.is_out_of_memory ? "" : failure.message;
      warnings.push_back(fmt::format("going on without device {}, {}: {}", state.report.index,
                                     state.report.name, failure.message));
    }
  }
  return warnings;
}

std::vector<Report::Device> DeviceSet::reports() const {
  std::vector<Report::Device> all(states_.size());
  std::ranges::transform(states_, all.begin(), &DeviceState::report);
  return all;
}

}  // namespace millrace::exec
