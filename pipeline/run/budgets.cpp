#include "run/budgets.hpp"

#include <algorithm>
#include <optional>

#include "core/units.hpp"
#include "memory/machine.hpp"
#include "run/flow.hpp"

namespace millrace::run {
namespace {

using Cap = std::optional<std::int64_t>;

std::int64_t budget_of_run(Cap job, Cap engine, std::int64_t default_bytes) {
  return job ? std::min(*job, engine.value_or(*job)) : engine.value_or(default_bytes);
}

memory::Bytes default_budgets(const device::Info& device) {
  const std::int64_t machine_bytes = memory::machine_bytes();
  // The driver and the display need some of a device's memory.
  const std::int64_t device_bytes = device.memory_bytes / 4 * 3;
  return {
      .device = device.unified_memory ? std::min(device_bytes, machine_bytes / 4) : device_bytes,
      .host = machine_bytes / 2};
}

/// A CPU runs a work-item as a loop over vectors; a GPU runs many work-items side by side.
void suit_device(plan::Limits& limits, const device::Info& device) {
  const double units = device.compute_units;
  if (device.type == "cpu") {
    limits.style.lanes = 16;
    limits.style.item = {256, 16};
    limits.speed = {.operations_per_s = units * 1e10,
                    .launch_s = 5e-5,
                    .parallel_px = 2 * device.compute_units * limits.style.item.area(),
                    .cache_bytes = 4 * mib};
  } else {
    limits.group = {64, 4};
    limits.speed = {.operations_per_s = units * 2e10,
                    .launch_s = 1e-5,
                    .parallel_px = device.compute_units * std::int64_t{512}};
  }
  limits.unified_memory = device.unified_memory;
}

}  // namespace

void apply_shape(const job::Shape& shape, plan::Limits& limits) {
  limits.chunk = shape.chunk ? shape.chunk : limits.chunk;
  limits.buffers = shape.buffers.value_or(limits.buffers);
  limits.group = shape.work_group.value_or(limits.group);
  if (const std::optional<Size> item = shape.work_item) {
    limits.style.item = {round_up(item->width, limits.style.lanes), item->height};
  }
}

Budgets settle_budgets(const job::Resources& resources, const millrace::Engine::Options& options,
                       const device::Info& device, bool in_float64) {
  const memory::Bytes defaults = default_budgets(device);
  plan::Limits limits{
      .device_bytes = budget_of_run(resources.device_memory_bytes, options.device_memory_bytes,
                                    defaults.device),
      .max_alloc_bytes = std::min(device.max_alloc_bytes,
                                  resources.max_alloc_bytes.value_or(device.max_alloc_bytes)),
      .host_bytes =
          budget_of_run(resources.host_memory_bytes, options.host_memory_bytes, defaults.host),
      .max_launch_ms = resources.max_launch_ms,
      .threads = resources.threads.value_or(usable_cores()),
      .style = {.real_bits = in_float64 ? 64 : 32, .fast_math = resources.fast_math}};
  suit_device(limits, device);
  if (resources.shares_device && !device.unified_memory) {
    // A driver takes one command at a time, so fewer and larger launches pay. The other items keep
    // the bus and the kernels busy.
    limits.speed.launch_s *= 4;
    limits.buffers = 1;
  }
  apply_shape(resources.shape, limits);
  // Only a GPU is slow to open, and whoever sets a cap wants the memory more than the moment.
  if (device.type == "gpu" && !resources.host_memory_bytes && !options.host_memory_bytes) {
    limits.read_ahead_bytes = 128 * mib;
  }
  return {limits,
          {.device =
               options.device_memory_bytes.value_or(std::max(defaults.device, limits.device_bytes)),
           .host = options.host_memory_bytes.value_or(std::max(defaults.host, limits.host_bytes))}};
}

}  // namespace millrace::run
