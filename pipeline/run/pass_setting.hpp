#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "device/conveyor.hpp"
#include "memory/governor.hpp"
#include "millrace/observer.hpp"
#include "plan/plan.hpp"
#include "run/open_store.hpp"
#include "run/tally.hpp"

namespace millrace::run {

/// All that one attempt at a pass works with.
struct PassSetting {
  const plan::PlannedPass& planned;
  const plan::Limits& limits;
  const std::vector<plan::Store>& stores;
  std::vector<OpenStore>& open_stores;
  const memory::Grant& grant;
  /// Waits for the device and makes `conveyor`. Blocks are decoded meanwhile.
  std::function<void()> open_conveyor;
  std::optional<device::Conveyor>& conveyor;
  const Observer& observer;
  Tally& tally;
  trace::Recorder* recorder = nullptr;
};

}  // namespace millrace::run
