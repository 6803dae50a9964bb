#include "run/plane_run.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/error.hpp"
#include "core/units.hpp"
#include "device/refusal.hpp"
#include "io/spool.hpp"
#include "run/flow.hpp"

namespace millrace::run {
namespace {

/// A refusal may pass, so a plan that cannot shrink is tried again this often.
constexpr int most_plain_retries = 3;

}  // namespace

PlaneRun::PlaneRun(const PlaneSetting& setting, Preparation& prepared,
                   const std::vector<io::Sink*>& sinks, std::int64_t later_planes)
    : setting_(setting), prepared_(prepared), stores_(prepared.plan.stores.size()) {
  for (std::size_t index = 0; index < prepared.inputs.size(); ++index) {
    stores_[index].source = std::move(prepared.inputs[index]);
  }
  for (std::size_t index = 0; index < prepared.masks.size(); ++index) {
    stores_[prepared.inputs.size() + sinks.size() + index].source =
        std::move(prepared.masks[index]);
  }
  for (const auto& [id, which] : prepared.parts) {
    stores_[id] = {.sink = sinks[which.output], .part = which.part};
  }
  for (plan::StoreId id = 0; id < stores_.size(); ++id) {
    stores_[id].done.resize(prepared.plan.stores[id].layout.grid.count());
  }
  later_pixels_ = later_planes * pixels_left();
}

void PlaneRun::run(const std::shared_future<device::Device&>& device) {
  std::vector<plan::PlannedPass>& passes = prepared_.plan.passes;
  int plain_retries = 0;
  while (!passes.empty()) {
    try {
      if (passes.front().pass.measures()) {
        measure(device);
      } else {
        attempt_pass(device);
      }
      passes.erase(passes.begin());
      close_spools();
      plain_retries = 0;
    } catch (const device::Refusal& refusal) {
      if (!replan_pass() && ++plain_retries > most_plain_retries) {
        fail(ErrorKind::device,
             "{}, though the job asked for only {}; free some of its memory, or choose another "
             "device",
             refusal.what(), format_bytes(passes.front().schedule.device_bytes));
      }
      ++setting_.tally.replans;
    }
  }
}

void PlaneRun::measure(const std::shared_future<device::Device&>& device) {
  const plan::Pass& pass = prepared_.plan.passes.front().pass;
  const std::shared_ptr<Findings::Entry> shared =
      setting_.findings == nullptr ? nullptr
                                   : setting_.findings->entry_for(prepared_, pass, measurements_);
  if (shared == nullptr) {
    attempt_pass(device);
  } else if (const std::scoped_lock lock(shared->mutex); shared->counts.empty()) {
    shared->counts = attempt_pass(device);
  } else {
    pass.graph.back().routine()->counters.read(shared->counts);
  }
  ++measurements_;
}

void PlaneRun::open_spools() {
  for (const plan::Write& write : prepared_.plan.passes.front().pass.writes) {
    if (stores_[write.store].sink == nullptr) {
      const plan::Store& store = prepared_.plan.stores[write.store];
      const Grid& grid = store.layout.grid;
      io::Spool spool = io::create_spool(setting_.spool_folder,
                                         {grid.image, store.bands, store.type}, grid.block);
      io::Sink* sink = spool.sink.get();
      stores_[write.store] = {std::move(spool.source),
                              sink,
                              {},
                              std::move(spool.sink),
                              std::vector<bool>(grid.count())};
    }
  }
}

void PlaneRun::close_spools() {
  for (plan::StoreId id = 0; id < stores_.size(); ++id) {
    const auto uses_it = [id](const plan::PlannedPass& planned) {
      return planned.schedule.stores.contains(id);
    };
    if (prepared_.plan.stores[id].is_spool &&
        std::ranges::none_of(prepared_.plan.passes, uses_it)) {
      stores_[id] = {};
    }
  }
}

std::int64_t PlaneRun::pixels_left() const {
  std::int64_t pixels = 0;
  for (const plan::PlannedPass& planned : prepared_.plan.passes) {
    pixels += planned.pass.measures() ? planned.pass.size().area() : 0;
    for (const plan::Write& write : planned.pass.writes) {
      pixels += planned.pass.graph[write.node].size.area() - stores_[write.store].written_px;
    }
  }
  return pixels;
}

std::vector<std::uint64_t> PlaneRun::attempt_pass(
    const std::shared_future<device::Device&>& device) {
  const plan::PlannedPass& planned = prepared_.plan.passes.front();
  const plan::Schedule& schedule = planned.schedule;
  const plan::Limits& limits = prepared_.budgets.limits;
  Tally& tally = setting_.tally;
  const auto first = planned.pass.measures()
                         ? prepared_.parts.end()
                         : prepared_.parts.find(planned.pass.writes.front().store);
  if (first == prepared_.parts.end() || first->second.part == Part{}) {
    tally.chunk = schedule.walk.chunks.block;
  }
  stores_.resize(prepared_.plan.stores.size());
  open_spools();
  tally.progress.total_pixels = tally.progress.done_pixels + pixels_left() + later_pixels_;

  fail_if_cancelled(setting_.observer.stop);
  if (schedule.host_bytes + setting_.head_start.bytes >
      prepared_.budgets.host_bytes_with_head_start) {
    setting_.head_start.abandon.request_stop();
  }
  const memory::Grant grant(setting_.governor, {schedule.device_bytes, schedule.host_bytes},
                            prepared_.budgets.capacity, setting_.ledger, setting_.observer.stop,
                            prepared_.budgets.is_brief);
  const memory::Lease findings =
      schedule.findings_bytes == 0
          ? memory::Lease()
          : grant.lease(memory::Pool::host, schedule.findings_bytes, "statistics");
  std::optional<device::Conveyor> conveyor;
  const auto open_conveyor = [&] {
    conveyor.emplace(device.get(),
                     device::Conveyor::Setting{planned, limits, grant, tally.timeline,
                                               setting_.observer.stop, setting_.recorder});
    setting_.head_start.until.request_stop();
  };
  run_flow({planned, limits, prepared_.plan.stores, stores_, grant, open_conveyor, conveyor,
            setting_.observer, tally, setting_.recorder});
  std::vector<std::uint64_t> counts;
  for (std::size_t index = 0; index < schedule.launchings.size(); ++index) {
    if (schedule.launchings[index].counter_bytes > 0) {
      counts = conveyor->read_counters(index);
      planned.program.kernels[index].routine(planned.pass.graph)->counters.read(counts);
    }
  }
  const trace::Scope scope(setting_.recorder, {trace::Lane::finish, "free buffers"});
  conveyor.reset();
  return counts;
}

bool PlaneRun::replan_pass() {
  plan::Plan& plan = prepared_.plan;
  plan::Limits less = prepared_.budgets.limits;
  less.device_bytes = plan.passes.front().schedule.device_bytes / 2;
  std::optional<plan::Plan> smaller_plan =
      plan::try_plan({plan.stores, {plan.passes.front().pass}}, less);
  if (smaller_plan) {
    smaller_plan->passes.insert(smaller_plan->passes.end(), plan.passes.begin() + 1,
                                plan.passes.end());
    plan = std::move(*smaller_plan);
  }
  return smaller_plan.has_value();
}

}  // namespace millrace::run
