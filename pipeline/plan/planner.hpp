#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "plan/bound_job.hpp"
#include "plan/plan.hpp"

namespace millrace::plan {

/// The questions that the planner asks of the machine. Each may take time, so the planner asks only
/// when it needs the answer.
struct Machine {
  /// Returns at least one device, the best first, and appends warnings about those passed over.
  std::function<std::vector<DeviceInfo>(std::vector<std::string>& warnings)> select_devices;
  std::function<bool(const DeviceInfo&, DeviceCodec)> has_working_codec;
  std::function<std::optional<job::LaunchConfig>(const TuningKey&)> recall_tuning;
};

/// Plans a range of planes. It writes nothing and opens no device. Stored tuning gives way to the
/// job's own resources and to the budget. Throws ErrorKind::budget if the job does not fit.
Plan make_plan(BoundJob& bound, const PlaneRange& planes, const Scope& scope,
               const Machine& machine);

/// Plans the decoding that can start before any device is known: a pass with no kernels and a
/// single chunk, whose caches have room for the first blocks that the job will read of its
/// compressed inputs. Returns nothing if no input is worth prefetching within `budget_bytes`.
std::optional<ScheduledWork> plan_prefetch(BoundJob& bound, std::int64_t budget_bytes);

}  // namespace millrace::plan
