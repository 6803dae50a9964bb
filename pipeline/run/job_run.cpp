#include "run/job_run.hpp"

#include <algorithm>
#include <optional>
#include <span>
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

JobRun::JobRun(const job::Job& job, Preparation prepared, memory::Governor& governor,
               const Observer& observer, trace::Recorder* recorder)
    : job_(job),
      prepared_(std::move(prepared)),
      governor_(governor),
      observer_(observer),
      recorder_(recorder) {
  for (std::unique_ptr<io::Source>& source : prepared_.inputs) {
    const std::int64_t blocks = source->header().layout.grid.count();
    stores_.push_back({.source = std::move(source), .done = std::vector<bool>(blocks)});
  }
}

void JobRun::run(const std::shared_future<device::Device&>& device) {
  create_outputs();
  std::vector<plan::PlannedPass>& passes = prepared_.plan.passes;
  int plain_retries = 0;
  while (!passes.empty()) {
    try {
      attempt_pass(device);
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
      ++replans_;
    }
  }
  publish_outputs();
}

void JobRun::account(Report& report) const {
  ensure(ledger_.live() == memory::Bytes{}, "a run gives back all of its memory");
  report.memory = {.device_budget_bytes = prepared_.budgets.limits.device_bytes,
                   .device_peak_bytes = ledger_.peak().device,
                   .largest_buffer_bytes = ledger_.largest().device,
                   .host_budget_bytes = prepared_.budgets.limits.host_bytes,
                   .host_peak_bytes = ledger_.peak().host,
                   .replans = replans_};
  tally_.time(report);
  Report::Item& item = report.items.front();
  item.chunk = {chunk_.width, chunk_.height};
  item.chunks = tally_.chunks;
  if (tally_.needed_bytes > 0) {
    item.decoded_ratio =
        static_cast<double>(tally_.decoded_bytes) / static_cast<double>(tally_.needed_bytes);
  }
}

void JobRun::create_outputs() {
  const trace::Scope scope(recorder_, {trace::Lane::start, "create outputs"});
  for (std::size_t index = 0; index < job_.outputs.size(); ++index) {
    const job::Output& output = job_.outputs[index];
    const std::int64_t blocks = prepared_.plan.stores[stores_.size()].layout.grid.count();
    stores_.push_back(
        {.sink = io::create_sink(output.path, prepared_.outputs[index], prepared_.formats[index]),
         .done = std::vector<bool>(blocks)});
  }
}

void JobRun::open_spools() {
  // Beside the output, since the temporary folder may be small, or be memory.
  const std::filesystem::path folder =
      std::filesystem::absolute(job_.outputs.front().path).parent_path();
  stores_.resize(prepared_.plan.stores.size());
  for (const plan::Write& write : prepared_.plan.passes.front().pass.writes) {
    if (!stores_[write.store].sink) {
      const plan::Store& store = prepared_.plan.stores[write.store];
      const Grid& grid = store.layout.grid;
      io::Spool spool = io::create_spool(folder, {grid.image, store.bands, store.type}, grid.block);
      stores_[write.store] = {std::move(spool.source), std::move(spool.sink),
                              std::vector<bool>(grid.count())};
    }
  }
}

void JobRun::close_spools() {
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

void JobRun::count_pixels() {
  Progress& progress = tally_.progress;
  progress.total_pixels = progress.done_pixels;
  for (const plan::PlannedPass& planned : prepared_.plan.passes) {
    for (const plan::Write& write : planned.pass.writes) {
      progress.total_pixels += planned.pass.size().area() - stores_[write.store].written_px;
    }
  }
}

void JobRun::attempt_pass(const std::shared_future<device::Device&>& device) {
  const plan::PlannedPass& planned = prepared_.plan.passes.front();
  const plan::Schedule& schedule = planned.schedule;
  const plan::Limits& limits = prepared_.budgets.limits;
  chunk_ = schedule.walk.chunks.block;
  open_spools();
  count_pixels();

  fail_if_cancelled(observer_.stop);
  const memory::Grant grant(governor_, {schedule.device_bytes, schedule.host_bytes},
                            prepared_.budgets.capacity, ledger_, observer_.stop);
  std::optional<device::Conveyor> conveyor;
  const auto open_conveyor = [&] {
    conveyor.emplace(device.get(),
                     device::Conveyor::Setting{planned, limits, grant, tally_.timeline, recorder_});
  };
  run_flow({planned, limits, prepared_.plan.stores, stores_, grant, open_conveyor, conveyor,
            observer_, tally_, recorder_});
  const trace::Scope scope(recorder_, {trace::Lane::finish, "free buffers"});
  conveyor.reset();
}

bool JobRun::replan_pass() {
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

void JobRun::publish_outputs() {
  const trace::Scope scope(recorder_, {trace::Lane::finish, "publish outputs"});
  const auto outputs = std::span(stores_).subspan(job_.inputs.size(), job_.outputs.size());
  // No output replaces an older file until all of them are complete.
  for (const OpenStore& output : outputs) {
    output.sink->finish();
  }
  fail_if_cancelled(observer_.stop);
  for (const OpenStore& output : outputs) {
    output.sink->publish();
  }
}

}  // namespace millrace::run
