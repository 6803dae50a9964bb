#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "job/job.hpp"
#include "memory/governor.hpp"
#include "millrace/millrace.hpp"
#include "plan/limits.hpp"

namespace millrace::plan {

/// What a driver says of a device.
struct DeviceInfo {
  int index = 0;
  std::string name;
  std::string type;  ///< "gpu", "cpu" or "other".
  std::string platform;
  std::string driver;
  std::int64_t memory_bytes = 0;
  std::int64_t max_alloc_bytes = 0;
  std::int64_t local_bytes = 0;
  std::int64_t constant_bytes = 0;
  std::int64_t max_work_group = 0;
  int compute_units = 0;
  bool has_float64 = false;
  bool unified_memory = false;

  /// A program that was compiled or tuned for one device serves any with the same identity.
  std::string identity() const { return platform + '\n' + name + '\n' + driver; }
};

/// The caps on all of an engine's runs together.
struct EngineCaps : Engine::Options {
  memory::Bytes reserve;  ///< The share of the caps that is kept for small jobs.
};

/// The memory that a run may use on the host and on one device.
struct Budgets {
  Limits limits;           ///< The limits of this run.
  memory::Bytes capacity;  ///< The limit of all the engine's runs together, as this run sees it.
  /// The host's limit for passes and prefetched blocks together. It exceeds `limits.host_bytes`
  /// only if the user has set no cap.
  std::int64_t host_bytes_with_prefetch = 0;
  bool may_use_reserve = false;  ///< The run may use the engine's reserve.
  /// Lower limits that the planner tries first, in order, so that small jobs wait for no large one.
  std::vector<memory::Bytes> preferred;
  std::int64_t full_host_bytes = 0;  ///< `limits.host_bytes`, before the planner has lowered it.
};

/// Fills in what the job and the engine leave open, from the device and the machine.
Budgets settle_budgets(const job::Resources& resources, const EngineCaps& caps,
                       const DeviceInfo& device, bool in_float64);

/// Overrides `limits` with the fields that are set in `config`.
void apply_launch_config(const job::LaunchConfig& config, Limits& limits);

/// The host's budget for one run, which is known before any device is.
std::int64_t host_budget_bytes(const job::Resources& resources, const EngineCaps& caps);

/// The memory that a run may fill with prefetched blocks. `share` is its part, from 0 to 1, of what
/// the engine allows for prefetching.
std::int64_t prefetch_bytes(const job::Resources& resources, const EngineCaps& caps, double share);

}  // namespace millrace::plan
