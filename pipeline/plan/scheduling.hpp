#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "plan/fusion.hpp"
#include "plan/limits.hpp"
#include "plan/schedule.hpp"
#include "plan/work.hpp"

// Scheduling fits passes to memory limits. It fuses each pass into kernels, chooses its chunks, and
// splits a pass that does not fit into several.
namespace millrace::plan {

/// A pass with its kernels, its chunks and the memory that they take.
struct PlannedPass {
  Pass pass;
  Program program;
  Schedule schedule;
};

struct ScheduledWork {
  std::vector<Store> stores;  ///< The work's stores, followed by any new spools.
  std::vector<PlannedPass> passes;
};

/// Whether the limits have room for all these passes to run at the same time.
bool fit_together(std::span<const PlannedPass> passes, const Limits& limits);

/// Returns nothing if the work cannot be done within the limits.
std::optional<ScheduledWork> try_schedule(const Work& work, const Limits& limits);

/// Throws ErrorKind::budget, naming the least budget that would do, if the work does not fit.
ScheduledWork schedule_work(const Work& work, const Limits& limits);

/// Returns `limits`, with each cap that is too low raised to about the least that the work needs.
/// Returns nothing if no amount of memory would do.
std::optional<Limits> sufficient_limits(const Work& work, const Limits& limits);

/// Schedules a pass again in half the device memory, after the driver has refused what it asked
/// for.
std::optional<ScheduledWork> with_less_device_memory(const PlannedPass& planned,
                                                     std::vector<Store> stores, Limits limits);

/// Schedules the same chunks for a device of another kind that shares the pass. Only the device's
/// side of the result is valid. Returns nothing if the chunks do not fit that device.
std::optional<PlannedPass> for_other_device(const PlannedPass& planned, std::vector<Store> stores,
                                            Limits limits);

/// The largest square chunk, cut to the image, that one limit allows on its own.
struct Ceiling {
  std::string_view limit;
  Size chunk;  ///< Empty if no square chunk fits.
};

/// Returns a Ceiling for each limit, the lowest first.
std::vector<Ceiling> ceilings(const PlannedPass& planned, const std::vector<Store>& stores,
                              const Limits& limits);

}  // namespace millrace::plan
