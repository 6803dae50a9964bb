#include "plan/budgets.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/units.hpp"
#include "memory/machine.hpp"

namespace millrace::plan {
namespace {

using Cap = std::optional<std::int64_t>;

std::int64_t budget_of_run(Cap job, Cap engine, std::int64_t default_bytes) {
  return job ? std::min(*job, engine.value_or(*job)) : engine.value_or(default_bytes);
}

/// Prefetched blocks lie beyond the default budget of a pass, so that no pass waits for them.
std::int64_t most_prefetch_bytes() {
  return std::min(768 * mib, memory::machine_bytes() / 32);
}

std::int64_t default_host_bytes() {
  return memory::machine_bytes() / 2;
}

std::int64_t default_device_bytes(const DeviceInfo& device) {
  // The driver and the display need some of a device's memory.
  const std::int64_t bytes = device.memory_bytes / 4 * 3;
  return device.unified_memory ? std::min(bytes, memory::machine_bytes() / 4) : bytes;
}

/// A CPU runs a work-item as a loop over vectors; a GPU runs many work-items side by side.
void suit_device(Limits& limits, const DeviceInfo& device) {
  const double units = device.compute_units;
  if (device.type == "cpu") {
    limits.style.lanes = 16;
    // A CPU prefetches long runs of a row far better than short ones.
    limits.style.item = {1024, 4};
    // The rate is that of a slow core, so that launches stay short. Launches and copies take
    // time from the same cores, and are priced to match.
    limits.speed = {.operations_per_s = units * 1e10,
                    .launch_s = 2e-4,
                    .assembled_bytes_per_s = 7e8,
                    .parallel_px = 2 * device.compute_units * limits.style.item.area(),
                    .cache_bytes = device.compute_units * (2 * mib)};
  } else {
    limits.group = {64, 4};
    limits.speed = {.operations_per_s = units * 2e10,
                    .launch_s = 1e-5,
                    .allocating_s_per_byte = 2.5e-10,
                    .parallel_px = device.compute_units * std::int64_t{512}};
  }
  limits.compute_units = device.compute_units;
  limits.local_bytes = device.local_bytes;
  limits.unified_memory = device.unified_memory;
}

}  // namespace

void apply_launch_config(const job::LaunchConfig& config, Limits& limits) {
  limits.chunk = config.chunk ? config.chunk : limits.chunk;
  limits.buffers = config.buffers.value_or(limits.buffers);
  limits.group = config.work_group.value_or(limits.group);
  limits.scratch_in = config.scratch_in ? config.scratch_in : limits.scratch_in;
  if (const std::optional<Size> item = config.work_item) {
    limits.style.item = {round_up(item->width, limits.style.lanes), item->height};
  }
}

std::int64_t host_budget_bytes(const job::Resources& resources, const EngineCaps& caps) {
  return budget_of_run(resources.host_memory_bytes, caps.host_memory_bytes, default_host_bytes());
}

Budgets settle_budgets(const job::Resources& resources, const EngineCaps& caps,
                       const DeviceInfo& device, bool in_float64) {
  const memory::Bytes defaults{default_device_bytes(device), default_host_bytes()};
  Limits limits{
      .device_bytes =
          budget_of_run(resources.device_memory_bytes, caps.device_memory_bytes, defaults.device),
      .max_alloc_bytes = std::min(device.max_alloc_bytes,
                                  resources.max_alloc_bytes.value_or(device.max_alloc_bytes)),
      .host_bytes = host_budget_bytes(resources, caps),
      .max_launch_ms = resources.max_launch_ms,
      .threads = resources.threads.value_or(memory::usable_cores()),
      .style = {.real_bits = in_float64 ? 64 : 32, .fast_math = resources.fast_math}};
  limits.cores = resources.shares_device ? memory::usable_cores() : limits.threads;
  suit_device(limits, device);
  if (resources.shares_device && !device.unified_memory) {
    // A driver takes one command at a time, so fewer and larger launches pay. The other items keep
    // the bus and the kernels busy.
    limits.speed.launch_s *= 4;
    limits.buffers = 1;
    limits.speed.allocating_s_per_byte = 0;  // Buffers go from one item to the next.
  }
  if (caps.keeps_buffers && !resources.shares_device && !device.unified_memory) {
    // With no buffer to allocate and no device to open, a short run is mostly the driver's
    // commands.
    limits.speed.launch_s *= 8;
    limits.speed.allocating_s_per_byte = 0;
  }
  apply_launch_config(resources.launch, limits);
  const memory::Bytes capacity{
      caps.device_memory_bytes.value_or(std::max(defaults.device, limits.device_bytes)),
      caps.host_memory_bytes.value_or(std::max(defaults.host, limits.host_bytes) +
                                      most_prefetch_bytes())};
  const std::int64_t beyond_bytes =
      resources.host_memory_bytes ? 0 : prefetch_bytes(resources, caps, 1);
  Budgets budgets{limits, capacity, limits.host_bytes + beyond_bytes, resources.may_use_reserve};
  budgets.full_host_bytes = limits.host_bytes;
  if (caps.reserve != memory::Bytes{}) {
    budgets.preferred.assign(resources.may_use_reserve ? 1 : 0, caps.reserve);
    budgets.preferred.push_back(capacity - caps.reserve);
  }
  return budgets;
}

std::int64_t prefetch_bytes(const job::Resources& resources, const EngineCaps& caps, double share) {
  // Only a GPU is slow to open. Under a shared cap, other runs might wait for the prefetched
  // blocks to be freed while their owner waits in line behind those runs.
  if (resources.device.kind == job::DeviceChoice::Kind::cpu || caps.host_memory_bytes ||
      (resources.host_memory_bytes && share < 1)) {
    return 0;
  }
  const std::int64_t bytes = std::llround(share * static_cast<double>(most_prefetch_bytes()));
  return resources.host_memory_bytes ? std::min(bytes, *resources.host_memory_bytes / 2) : bytes;
}

}  // namespace millrace::plan
