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

/// Describes a layer of an input at one plane, as the host would decode it.
Store input_store(BoundJob& bound, const InputLayer& layer, std::int64_t plane);

}  // namespace millrace::plan
