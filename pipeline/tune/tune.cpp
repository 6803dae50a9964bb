#include "tune/tune.hpp"
#include <algorithm>
#include <functional>
#include <vector>
#include "batch/job_run.hpp"
#include "batch/tuning_record.hpp"
#include "core/stopwatch.hpp"
#include "device/self_test.hpp"
#include "tune/sample.hpp"
#include "tune/search.hpp"

namespace millrace::tune {
namespace {

/// Filters `values` by `allows`, and drops duplicates and the value that is already in use.
template <typename Value>
std::vector<Value> alternatives(const std::vector<Value>& values,
                                const std::optional<Value>& in_use,
                                const std::function<bool(const Value&)>& allows) {
  std::vector<Value> kept;
  for (const Value& value : values) {
    if (value != in_use && allows(value) && std::ranges::count(kept, value) == 0) {
      kept.push_back(value);
    }
  }
  return kept;
}

std::vector<Size> work_items_for(const plan::DeviceInfo& device) {
  if (device.type == "cpu") {
    return {{128, 64}, {1024, 8}, {64, 128}, {256, 16}, {512, 32}};
  }
  return {{1, 2}, {1, 4}, {2, 1}, {1, 1}, {1, 8}, {2, 2}};
}

std::vector<Size> work_groups_for(const plan::DeviceInfo& device) {
  if (device.type == "cpu") {
    return {{1, 4}, {4, 1}};
  }
  return {{32, 8}, {128, 2}, {16, 16}, {32, 4}, {64, 4},  {256, 1}, {128, 1},
          {8, 16}, {8, 8},   {32, 16}, {64, 1}, {32, 32}, {4, 4}};
}

/// Scales `chunk` by several factors. A side longer than a tile is rounded up to whole tiles, so
/// that the chunk also suits larger images.
std::vector<Size> chunks_around(Size chunk, const Grid& tiles) {
  const auto side_px = [](std::int64_t wanted, std::int64_t image, std::int64_t tile) {
    wanted = std::min(wanted, image);
    return wanted < tile ? wanted : round_up(wanted, tile);
  };
  std::vector<Size> chunks;
  for (const Size halves :
       {Size{4, 4}, {4, 2}, {2, 4}, {1, 1}, {1, 2}, {2, 1}, {8, 2}, {4, 1}, {8, 4}, {8, 8}}) {
    chunks.push_back(
        {side_px(divide_up(chunk.width * halves.width, 2), tiles.image.width, tiles.block.width),
         side_px(divide_up(chunk.height * halves.height, 2), tiles.image.height,
                 tiles.block.height)});
  }
  return chunks;
}

std::vector<graph::ScratchIn> other_scratch_places(const std::vector<plan::PlannedPass>& passes) {
  std::vector<graph::ScratchIn> places;
  for (const plan::PlannedPass& planned : passes) {
    for (const plan::Launching& launching : planned.schedule.launchings) {
      if (const auto& scratch = launching.scratch) {
        places.insert(places.end(), scratch->others.begin(), scratch->others.end());
      }
    }
  }
  return places;
}

/// The configuration that a plan uses. A plan with several writing passes has no single chunk.
job::LaunchConfig config_of(const plan::Plan& plan) {
  const plan::Limits& limits = plan.budgets.limits;
  const std::vector<plan::PlannedPass> passes = plan.passes();
  // Measuring passes do not count, because their results are cached after the sample's first run.
  const bool writes_once = std::ranges::count_if(passes, [](const plan::PlannedPass& planned) {
                             return !planned.pass.measures();
                           }) == 1;
  return {writes_once ? passes.back().schedule.walk.chunks.block : limits.chunk, limits.buffers,
          limits.group, limits.style.item, limits.scratch_in};
}

/// Lists the values that suit the device and the sample's size. Fields set in `given` stay fixed.
SearchSpace space_for(const plan::Plan& plan, const job::LaunchConfig& given, Size sample) {
  const plan::DeviceInfo& device = plan.devices.front();
  const std::vector<plan::PlannedPass> passes = plan.passes();
  const bool has_kernels = std::ranges::any_of(
      passes, [](const plan::PlannedPass& planned) { return !planned.program.kernels.empty(); });
  const Grid& tiles = plan.stores[passes.back().pass.writes.front().store].layout.grid;

  SearchSpace space{config_of(plan)};
  const job::LaunchConfig& untuned = space.untuned;
  space.scratch_places =
      alternatives<graph::ScratchIn>(other_scratch_places(passes), std::nullopt,
                                     [&](graph::ScratchIn) { return !given.scratch_in; });
  space.work_items = alternatives<Size>(work_items_for(device), untuned.work_item,
                                        [&](Size) { return has_kernels && !given.work_item; });
  space.work_groups =
      alternatives<Size>(work_groups_for(device), untuned.work_group, [&](Size group) {
        return has_kernels && !given.work_group && group.area() <= device.max_work_group;
      });
  space.buffers =
      alternatives<int>({3, 4, 2, 1}, untuned.buffers, [&](int) { return !given.buffers; });
  if (untuned.chunk && !given.chunk) {
    // With fewer chunks than this, a sample says little of how they overlap.
    constexpr std::int64_t min_chunks = 4;
    const auto shows_overlap = [&](Size chunk) {
      chunk = smaller(chunk, tiles.image);
      const bool fits =
          smaller(chunk, sample) == chunk && min_chunks * chunk.area() <= sample.area();
      return chunk != untuned.chunk && (fits || sample == tiles.image);
    };
    space.chunks =
        alternatives<Size>(chunks_around(*untuned.chunk, tiles), untuned.chunk, shows_overlap);
  }
  return space;
}

/// Roughly the length of a search in runs of the sample, including compiling and checking pixels.
constexpr double runs_per_search = 150;

}  // namespace

Outcome tune(const job::Job& job, double seconds, const Observer& observer) {
  const Stopwatch stopwatch;
  job::Job untuned = job;
  untuned.resources.use_tuning = false;
  untuned.resources.device = {job::DeviceChoice::Kind::listed,
                              {device::select_devices(job.resources.device).devices.front().index}};
  plan::BoundJob bound(untuned);
  const plan::Plan plan = batch::plan_for_this_machine(bound, {});
  if (observer.on_device) {
    observer.on_device(plan.devices.front().name);
  }
  if (observer.on_warning) {
    std::ranges::for_each(plan.warnings, observer.on_warning);
  }
  seconds -= stopwatch.seconds();

  SampleRunner runner(untuned, plan, config_of(plan), observer.stop);
  runner.calibrate(seconds / runs_per_search);
  const SearchSpace space = space_for(plan, job.resources.launch, runner.sample_size());
  return {plan.devices.front().name, runner.full_size(), runner.sample_size(),
          search(space, runner, seconds), plan.tuning_key};
}

TunedConfig remember(const Outcome& outcome) {
  const job::LaunchConfig previous =
      batch::recall_tuning(outcome.key).value_or(job::LaunchConfig{});
  const job::LaunchConfig updated = config_to_remember(outcome.search, previous);
  if (updated != previous) {
    batch::store_tuning(outcome.key, updated);
  }
  return {previous, updated};
}

}  // namespace millrace::tune
