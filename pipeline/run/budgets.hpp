#pragma once

#include <vector>

#include "device/discovery.hpp"
#include "job/job.hpp"
#include "memory/governor.hpp"
#include "millrace/millrace.hpp"
#include "plan/limits.hpp"

namespace millrace::run {

struct Budgets {
  plan::Limits limits;     ///< Of one run.
  memory::Bytes capacity;  ///< Of all the runs of an engine together, as this run sees it.
  std::int64_t host_bytes_with_head_start = 0;  ///< Above the limit only if that is the default.
  bool is_brief = false;
  /// What a plan should keep within, the best first, so that brief runs wait for no lasting one.
  std::vector<memory::Bytes> polite;
};

/// How an engine shares its memory.
struct Sharing : millrace::Engine::Options {
  memory::Bytes reserve;  ///< The part of the caps that is kept for brief runs.
};

/// Sets those of the limits that the shape has.
void apply_shape(const job::LaunchConfig& shape, plan::Limits& limits);

/// Of one run. No device has a say in it.
std::int64_t host_budget_bytes(const job::Resources& resources, const Sharing& options);

/// Settles what the job and the engine leave open, from the device and the machine.
Budgets settle_budgets(const job::Resources& resources, const Sharing& options,
                       const device::Info& device, bool in_float64);

/// What a run's head start may hold, if it has this `share` of its engine's.
std::int64_t head_start_bytes(const job::Resources& resources, const Sharing& options,
                              double share);

}  // namespace millrace::run
