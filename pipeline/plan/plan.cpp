#include "plan/plan.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <limits>
#include <span>
#include <utility>

#include "plan/footprint.hpp"
#include "plan/sizing.hpp"
#include "plan/spooling.hpp"

namespace millrace::plan {
namespace {

using Remedy = std::vector<Pass> (*)(const Pass&, std::vector<Store>&, SampleType);
constexpr std::array<Remedy, 3> all_remedies{spool_between_windows, spool_wide_reads,
                                             spool_wide_writes};

/// A spool needs room on a disk, so it is only for a pass that is far from its ideal, and must
/// be clearly faster.
constexpr double tolerated_waste = 3;
constexpr double clearly_faster = 1.5;

double total_cost_s(const Plan& plan) {
  double cost_s = 0;
  for (const PlannedPass& planned : plan.passes) {
    cost_s += planned.schedule.cost_s;
  }
  return cost_s;
}

std::optional<Plan> plan_work(const Work& work, const Limits& limits,
                              std::span<const Remedy> remedies);

std::optional<Plan> plan_pass(const Pass& pass, const std::vector<Store>& stores,
                              const Limits& limits, std::span<const Remedy> remedies) {
  const Program program = fuse(pass);
  const Footprint footprint(pass, program, stores, limits);
  std::optional<Plan> best;
  if (const std::optional<Schedule> schedule = choose_schedule(footprint, limits)) {
    best = Plan{stores, {{pass, program, *schedule}}};
    const bool was_asked_for =
        limits.chunk && schedule->walk.chunks.block == pass.chunk_for(*limits.chunk);
    if (was_asked_for || schedule->cost_s <= tolerated_waste * footprint.ideal_cost_s()) {
      return best;
    }
  }

  for (std::size_t index = 0; index < remedies.size(); ++index) {
    Work split{stores};
    split.passes = remedies[index](pass, split.stores, limits.style.real_type());
    if (split.passes.empty()) {
      continue;
    }
    std::optional<Plan> other = plan_work(split, limits, remedies.subspan(index + 1));
    if (other && (!best || clearly_faster * total_cost_s(*other) < total_cost_s(*best))) {
      best = std::move(other);
    }
  }
  return best;
}

std::optional<Plan> plan_work(const Work& work, const Limits& limits,
                              std::span<const Remedy> remedies) {
  Plan plan{work.stores};
  for (const Pass& pass : work.passes) {
    std::optional<Plan> part = plan_pass(pass, plan.stores, limits, remedies);
    if (!part) {
      return std::nullopt;
    }
    plan.stores = std::move(part->stores);
    std::ranges::move(part->passes, std::back_inserter(plan.passes));
  }
  return plan;
}

}  // namespace

std::optional<Plan> try_plan(const Work& work, const Limits& limits) {
  return plan_work(work, limits, all_remedies);
}

std::optional<PlannedPass> for_other_device(const PlannedPass& planned, std::vector<Store> stores,
                                            Limits limits) {
  for (Store& store : stores) {
    if (store.encoder == Encoder::automatic && limits.style.is_for_cpu()) {
      store.encoder = Encoder::host;
    }
  }
  limits.host_bytes = std::numeric_limits<std::int64_t>::max();
  const Footprint footprint(planned.pass, planned.program, stores, limits);
  std::optional<Schedule> schedule =
      footprint.arrange(footprint.survey(planned.schedule.walk.chunks.block, Thoroughness::exact),
                        Thoroughness::exact);
  if (!schedule) {
    return std::nullopt;
  }
  schedule->host_slots = std::min(schedule->host_slots, planned.schedule.host_slots);
  schedule->device_slots = std::min(schedule->device_slots, schedule->host_slots);
  return PlannedPass{planned.pass, planned.program, std::move(*schedule)};
}

}  // namespace millrace::plan
