#include "run/pass_run.hpp"

#include <memory>
#include <utility>

#include "core/error.hpp"
#include "run/flow.hpp"

namespace millrace::run {
namespace {

std::vector<Station> take_stations(const ItemSetting& setting, const Preparation& prepared,
                                   const Rect& region) {
  const std::int64_t chunks = prepared.plan.passes.front().schedule.walk.steps(region);
  std::vector<Station> stations = setting.team.staff(prepared, setting.shares_devices ? 1 : chunks);
  for (Station& station : stations) {
    const int device = station.member.account.index;
    station.grant = std::make_unique<memory::Grant>(
        setting.governor, memory::Bytes{.device = station.planned.schedule.device_bytes},
        station.capacity, setting.ledger, setting.observer.stop, prepared.budgets.is_brief, device);
    setting.tally.timelines.try_emplace(device);
  }
  return stations;
}

std::vector<std::uint64_t> read_counters(const std::vector<Station>& stations, std::size_t kernel,
                                         const graph::Counters& counters) {
  std::vector<std::uint64_t> total;
  for (const Station& station : stations) {
    try {
      std::vector<std::uint64_t> more = station.stream->read_counters(kernel);
      if (total.empty()) {
        total = std::move(more);
      } else {
        counters.join(total, more);
      }
    } catch (const Error&) {
      station.member.failure = std::current_exception();
      throw;
    }
  }
  return total;
}

/// Those of other routines say whether they went wrong, and are read at once.
std::vector<std::uint64_t> measured_counts(const plan::PlannedPass& planned,
                                           const std::vector<Station>& stations) {
  for (std::size_t index = 0; index < planned.schedule.launchings.size(); ++index) {
    if (planned.schedule.launchings[index].counter_bytes > 0) {
      const graph::Routine* routine = planned.program.kernels[index].routine(planned.pass.graph);
      std::vector<std::uint64_t> counts = read_counters(stations, index, routine->counters);
      if (planned.pass.measures() && routine == planned.pass.graph.back().routine()) {
        return counts;
      }
      routine->counters.read(counts);
    }
  }
  return {};
}

}  // namespace

std::vector<std::uint64_t> attempt_pass(const ItemSetting& setting, const Preparation& prepared,
                                        std::vector<OpenStore>& stores, const Rect& region) {
  const plan::PlannedPass& planned = prepared.plan.passes.front();
  const plan::Schedule& schedule = planned.schedule;
  fail_if_cancelled(setting.observer.stop);
  if (schedule.host_bytes + setting.head_start.bytes >
      prepared.budgets.host_bytes_with_head_start) {
    setting.head_start.abandon.request_stop();
  }
  std::vector<Station> stations = take_stations(setting, prepared, region);
  const memory::Grant grant(setting.governor, {.host = schedule.host_bytes},
                            prepared.budgets.capacity, setting.ledger, setting.observer.stop,
                            prepared.budgets.is_brief);
  const memory::Lease findings =
      schedule.findings_bytes == 0
          ? memory::Lease()
          : grant.lease(memory::Pool::host, schedule.findings_bytes, "statistics");
  const auto open_stream = [&](Station& station) {
    station.stream = std::make_unique<device::DeviceStream>(
        station.member.device.get(), station.planned, station.limits, *station.grant,
        setting.tally.timelines.at(station.member.account.index), setting.observer.stop,
        setting.recorder);
    setting.head_start.until.request_stop();
  };
  run_flow({planned, region, prepared.budgets.limits, prepared.plan.stores, stores, grant, stations,
            open_stream, setting.observer, setting.tally, setting.recorder});
  std::vector<std::uint64_t> counts = measured_counts(planned, stations);
  const trace::Scope scope(setting.recorder, {trace::Lane::finish, "free buffers"});
  stations.clear();
  return counts;
}

}  // namespace millrace::run
