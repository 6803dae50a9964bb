#include "exec/held_device.hpp"

#include <algorithm>
#include <utility>

namespace millrace::exec {

HeldDevice::HeldDevice(const plan::Plan& plan, RunContext& context)
    : grant_(std::make_shared<memory::Grant>(
          context.governor, memory::Bytes{.device = plan.held_device_bytes}, plan.budgets.capacity,
          context.ledger, context.observer.stop, plan.budgets.may_use_reserve,
          plan.devices.front().index)),
      keeps_streams_(plan.keeps_streams) {
  if (std::ranges::any_of(plan.stores, &plan::Store::is_resident)) {
    rings_.emplace(context.devices.pool().open(plan.devices.front(), context.recorder).get(),
                   plan.rings, *grant_);
  }
}

std::vector<DevicePass> HeldDevice::take_stream(const plan::PlannedPass& planned) {
  return std::exchange(streams_[&planned], {});
}

void HeldDevice::keep_stream(const plan::PlannedPass& planned, std::vector<DevicePass> devices) {
  const auto counts = [](const plan::Launching& launching) { return launching.counter_bytes > 0; };
  if (keeps_streams_ && planned.schedule.decoded.empty() &&
      std::ranges::none_of(planned.schedule.launchings, counts)) {
    streams_[&planned] = std::move(devices);
  }
}

void HeldDevice::close_streams() {
  keeps_streams_ = false;
  streams_.clear();
}

}  // namespace millrace::exec
