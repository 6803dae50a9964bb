#pragma once

#include <optional>
#include <vector>

#include "plan/fusion.hpp"
#include "plan/limits.hpp"
#include "plan/schedule.hpp"
#include "plan/work.hpp"

namespace millrace::plan {

struct PlannedPass {
  Pass pass;
  Program program;
  Schedule schedule;
};

struct Plan {
  std::vector<Store> stores;  ///< Those of the work, then any new spools.
  std::vector<PlannedPass> passes;
};

/// Empty if the work cannot be done within the limits.
std::optional<Plan> try_plan(const Work& work, const Limits& limits);

/// The same chunks, for a device of another kind that shares the pass. Only the device's side of
/// the schedule counts. Empty if they do not fit there.
std::optional<PlannedPass> for_other_device(const PlannedPass& planned, std::vector<Store> stores,
                                            Limits limits);

}  // namespace millrace::plan
