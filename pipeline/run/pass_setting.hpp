#pragma once

#include <functional>
#include <vector>

#include "memory/governor.hpp"
#include "millrace/observer.hpp"
#include "plan/plan.hpp"
#include "run/open_store.hpp"
#include "run/tally.hpp"
#include "run/team.hpp"

namespace millrace::run {

/// All that one attempt at a pass works with.
struct PassSetting {
  const plan::PlannedPass& planned;
  Rect region;  ///< Of the pass's image. It holds every block that has yet to be written.
  const plan::Limits& limits;
  const std::vector<plan::Store>& stores;
  std::vector<OpenStore>& open_stores;
  const memory::Grant& grant;  ///< Of the host's memory.
  std::vector<Station>& stations;
  /// Waits for a station's device and makes its stream. Blocks are decoded meanwhile.
  std::function<void(Station&)> open_stream;
  const Observer& observer;
  Tally& tally;
  trace::Recorder* recorder = nullptr;
};

}  // namespace millrace::run
