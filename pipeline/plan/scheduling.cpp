#include "plan/scheduling.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <iterator>
#include <limits>
#include <span>
#include <utility>

#include "core/error.hpp"
#include "core/units.hpp"
#include "plan/sizing.hpp"
#include "plan/spooling.hpp"

namespace millrace::plan {
namespace {

/// A way to turn one pass into several that are joined by spools.
using Split = std::vector<Pass> (*)(const Pass&, std::vector<Store>&, SampleType);
constexpr std::array<Split, 3> all_splits{spool_between_windows, spool_wide_reads,
                                          spool_wide_writes};

/// A spool needs room on a disk. So a pass that fits is split only if it costs several times its
/// ideal, and if the split passes are clearly faster.
constexpr double tolerated_waste = 3;
constexpr double clearly_faster = 1.5;

double total_cost_s(const ScheduledWork& scheduled) {
  double cost_s = 0;
  for (const PlannedPass& planned : scheduled.passes) {
    cost_s += planned.schedule.cost_s;
  }
  return cost_s;
}

std::optional<ScheduledWork> schedule_passes(const Work& work, const Limits& limits,
                                             std::span<const Split> splits);

std::optional<ScheduledWork> schedule_pass(const Pass& pass, const std::vector<Store>& stores,
                                           const Limits& limits, std::span<const Split> splits) {
  const Program program = fuse(pass, limits.style);
  const Footprint footprint(pass, program, stores, limits);
  std::optional<ScheduledWork> best;
  if (const std::optional<Schedule> schedule = choose_schedule(footprint, limits)) {
    best = ScheduledWork{stores, {{pass, program, *schedule}}};
    const bool was_asked_for =
        limits.chunk && schedule->walk.chunks.block == pass.chunk_for(*limits.chunk);
    if (was_asked_for || schedule->cost_s <= tolerated_waste * footprint.ideal_cost_s()) {
      return best;
    }
  }

  for (std::size_t index = 0; index < splits.size(); ++index) {
    Work split{stores};
    split.passes = splits[index](pass, split.stores, limits.style.real_type());
    if (split.passes.empty()) {
      continue;
    }
    for (Pass& part : split.passes) {
      part.product = pass.product;
      part.reduction = pass.reduction;
    }
    std::optional<ScheduledWork> other = schedule_passes(split, limits, splits.subspan(index + 1));
    if (other && (!best || clearly_faster * total_cost_s(*other) < total_cost_s(*best))) {
      best = std::move(other);
    }
  }
  return best;
}

/// Records the order in which a caller's function gives its results, so that the pass which reads
/// them can follow close behind.
void note_swaths_of_results(const PlannedPass& planned, std::vector<Store>& stores) {
  const Walk& walk = planned.schedule.walk;
  if (planned.pass.feeds_function(stores) && walk.swaths() > 1) {
    const StoreId tiles = planned.pass.writes.front().store;
    const graph::TileCall& call = *stores[tiles].call;
    stores[tiles + 1].swath_px =
        walk.swath_columns * walk.chunks.block.width / call.side_px() * call.function.tile_px;
  }
}

std::optional<ScheduledWork> schedule_passes(const Work& work, const Limits& limits,
                                             std::span<const Split> splits) {
  ScheduledWork scheduled{work.stores};
  for (const Pass& pass : work.passes) {
    std::optional<ScheduledWork> passes = schedule_pass(pass, scheduled.stores, limits, splits);
    if (!passes) {
      return std::nullopt;
    }
    scheduled.stores = std::move(passes->stores);
    note_swaths_of_results(passes->passes.back(), scheduled.stores);
    std::ranges::move(passes->passes, std::back_inserter(scheduled.passes));
  }
  return scheduled;
}

struct MemoryCap {
  std::int64_t Limits::* bytes;
  std::string_view name;
  std::string_view flag;
};

constexpr std::array<MemoryCap, 3> memory_caps{{
    {&Limits::max_alloc_bytes, "for one buffer", "--max-alloc"},
    {&Limits::device_bytes, "of device memory", "--device-memory"},
    {&Limits::host_bytes, "of host memory", "--host-memory"},
}};

constexpr std::int64_t boundless_bytes = std::int64_t{1} << 50;

/// Lowers a sufficient cap to within a few percent of the least that the work needs.
void lower_cap(const Work& work, Limits& limits, const MemoryCap& cap, std::int64_t too_few_bytes) {
  auto low = static_cast<double>(std::max<std::int64_t>(too_few_bytes, 1));
  auto high = static_cast<double>(limits.*cap.bytes);
  while (high > 1.05 * low) {
    const double middle = std::sqrt(low * high);
    limits.*cap.bytes = std::llround(middle);
    (try_schedule(work, limits) ? high : low) = middle;
  }
  limits.*cap.bytes = std::llround(high);
}

Size largest_square(const Footprint& footprint, const std::function<bool(const Bounds&)>& allows) {
  const Size image = footprint.image();
  std::int64_t allowed = 0;
  std::int64_t refused = std::max(image.width, image.height) + 1;
  while (allowed + 1 < refused) {
    const std::int64_t side = (allowed + refused) / 2;
    const Bounds chunk = footprint.bounds(smaller(image, {side, side}), Thoroughness::sample);
    (allows(chunk) ? allowed : refused) = side;
  }
  return smaller(image, {allowed, allowed});
}

}  // namespace

bool fit_together(std::span<const PlannedPass> passes, const Limits& limits) {
  std::int64_t device_bytes = 0;
  std::int64_t host_bytes = 0;
  for (const PlannedPass& planned : passes) {
    device_bytes += planned.schedule.device_bytes;
    host_bytes += planned.schedule.host_bytes;
  }
  return device_bytes <= limits.device_bytes && host_bytes <= limits.host_bytes;
}

std::optional<Limits> sufficient_limits(const Work& work, const Limits& limits) {
  Limits enough = limits;
  for (const MemoryCap& cap : memory_caps) {
    enough.*cap.bytes = boundless_bytes;
  }
  if (!try_schedule(work, enough)) {
    return std::nullopt;
  }
  std::vector<MemoryCap> short_caps;
  for (const MemoryCap& cap : memory_caps) {
    enough.*cap.bytes = limits.*cap.bytes;
    if (!try_schedule(work, enough)) {
      enough.*cap.bytes = boundless_bytes;
      short_caps.push_back(cap);
    }
  }
  for (const MemoryCap& cap : short_caps) {
    lower_cap(work, enough, cap, limits.*cap.bytes);
  }
  return enough;
}

std::optional<ScheduledWork> try_schedule(const Work& work, const Limits& limits) {
  return schedule_passes(work, limits, all_splits);
}

ScheduledWork schedule_work(const Work& work, const Limits& limits) {
  if (std::optional<ScheduledWork> scheduled = try_schedule(work, limits)) {
    return std::move(*scheduled);
  }
  const std::optional<Limits> enough = sufficient_limits(work, limits);
  if (!enough) {
    fail(ErrorKind::budget,
         "even the smallest chunk of this job needs a buffer of more than {} bytes, which is "
         "the limit; use smaller radii, or shrink in two steps",
         max_buffer_bytes);
  }
  std::string given;
  std::string flags;
  for (const MemoryCap& cap : memory_caps) {
    if ((*enough).*cap.bytes > limits.*cap.bytes) {
      std::string size = format_bytes((*enough).*cap.bytes);
      std::erase(size, ' ');
      given += fmt::format("{}{} {}", given.empty() ? "" : " and ", format_bytes(limits.*cap.bytes),
                           cap.name);
      flags += fmt::format(" {} {}", cap.flag, size);
    }
  }
  fail(ErrorKind::budget, "the job does not fit in {}; the least that would do is{}", given, flags);
}

std::optional<ScheduledWork> with_less_device_memory(const PlannedPass& planned,
                                                     std::vector<Store> stores, Limits limits) {
  limits.device_bytes = planned.schedule.device_bytes / 2;
  return try_schedule({std::move(stores), {planned.pass}}, limits);
}

std::optional<PlannedPass> for_other_device(const PlannedPass& planned, std::vector<Store> stores,
                                            Limits limits) {
  for (Store& store : stores) {
    if (store.encoder == CodecChoice::automatic && limits.style.is_for_cpu()) {
      store.encoder = CodecChoice::host;
    }
  }
  limits.host_bytes = std::numeric_limits<std::int64_t>::max();
  const Footprint footprint(planned.pass, planned.program, stores, limits);
  std::optional<Schedule> schedule =
      footprint.arrange(footprint.bounds(planned.schedule.walk.chunks.block, Thoroughness::exact),
                        Thoroughness::exact);
  if (!schedule) {
    return std::nullopt;
  }
  schedule->host_slots = std::min(schedule->host_slots, planned.schedule.host_slots);
  schedule->device_slots = std::min(schedule->device_slots, schedule->host_slots);
  return PlannedPass{planned.pass, planned.program, std::move(*schedule)};
}

std::vector<Ceiling> ceilings(const PlannedPass& planned, const std::vector<Store>& stores,
                              const Limits& limits) {
  const Footprint footprint(planned.pass, planned.program, stores, limits);
  std::vector<Ceiling> all;
  const auto add = [&](std::string_view limit, const std::function<bool(const Bounds&)>& allows) {
    all.push_back({limit, largest_square(footprint, allows)});
  };
  add("device_memory", [&](const Bounds& chunk) {
    return footprint.device_bytes(footprint.buffers(chunk), planned.schedule.device_slots) <=
           limits.device_bytes;
  });
  add("max_alloc", [&](const Bounds& chunk) {
    return footprint.buffers(chunk).largest_bytes() <= limits.max_alloc_bytes;
  });
  add("host_memory",
      [&](const Bounds& chunk) { return footprint.least_host_bytes(chunk) <= limits.host_bytes; });
  add("index_range", [&](const Bounds& chunk) {
    return footprint.buffers(chunk).largest_bytes() <= max_buffer_bytes;
  });
  add("max_launch_ms", [&](const Bounds& chunk) {
    return footprint.longest_launch_ms(chunk) <= limits.max_launch_ms;
  });
  std::ranges::stable_sort(all, {}, [](const Ceiling& ceiling) { return ceiling.chunk.area(); });
  return all;
}

}  // namespace millrace::plan
