#include "run/item_work.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "run/flow.hpp"

namespace millrace::run {
namespace {

Report::Item item_of(const job::Job& job) {
  Report::Item item{.status = Report::Status::done};
  if (!job.inputs.empty()) {
    item.input = job.inputs.front().path;
  }
  for (const job::Output& output : job.outputs) {
    item.outputs.push_back(output.path);
  }
  return item;
}

}  // namespace

ItemWork::ItemWork(const job::Job& job, const Loan& loan, const Observer& observer,
                   trace::Recorder* recorder)
    : job_(job),
      loan_(loan),
      observer_(observer),
      recorder_(recorder),
      report_{.items = {item_of(job)}},
      head_start_{head_start_bytes(job.resources, loan.options, loan.early_share),
                  // One core is for the driver.
                  job.resources.threads.value_or(usable_cores()) - 1, loan.governor, tally_,
                  recorder},
      setting_{.governor = loan.governor,
               .ledger = ledger_,
               .tally = tally_,
               .team = team_,
               .shares_devices = job.resources.shares_device,
               .observer = observer,
               .warn = [this](const std::string& message) { warn(message); },
               .recorder = recorder,
               .head_start = head_start_,
               .findings = loan.findings} {}

Report ItemWork::account_for(const std::function<void()>& work) {
  const Stopwatch stopwatch;
  try {
    work();
  } catch (...) {
    report_.error = current_error();
    item().status = Report::Status::failed;
    item().error = report_.error->what();
  }
  ensure(ledger_.live() == memory::Bytes{}, "a run gives back all of its memory");
  report_.memory.device_peak_bytes = ledger_.peak().device;
  report_.memory.largest_buffer_bytes = ledger_.largest().device;
  report_.memory.host_peak_bytes = ledger_.peak().host;
  report_.memory.replans = tally_.replans;
  report_.devices = team_.accounts();
  tally_.time(report_);
  item().chunk = {tally_.chunk.width, tally_.chunk.height};
  for (const Report::Device& device : report_.devices) {
    item().chunks += device.chunks;
  }
  if (tally_.needed_bytes > 0) {
    item().decoded_ratio =
        static_cast<double>(tally_.decoded_bytes) / static_cast<double>(tally_.needed_bytes);
  }
  report_.decoded_bytes = tally_.decoded_bytes;
  report_.wall_s = stopwatch.seconds();
  return std::move(report_);
}

void ItemWork::warn(const std::string& message) {
  if (std::ranges::count(report_.warnings, message) == 0) {
    report_.warnings.push_back(message);
    if (observer_.on_warning) {
      observer_.on_warning(message);
    }
  }
}

Preparation ItemWork::prepare(const job::Job& job, InputFiles& inputs, std::int64_t plane) {
  // Any other portion may have no use for the first blocks.
  const bool is_early =
      plane == 0 && head_start_.bytes > 0 && job.portion.step == job::Portion::Step::whole;
  Preparation prepared =
      run::prepare(job, inputs, plane, loan_.options, recorder_, is_early ? &head_start_ : nullptr);
  if (!prepared.devices.empty() && prepared.device().type == "cpu") {
    head_start_.until.request_stop();
  }
  note(prepared);
  team_.enlist(prepared.devices);
  return prepared;
}

void ItemWork::note(const Preparation& prepared) {
  report_.memory.host_budget_bytes = prepared.budgets.host_bytes_with_head_start;
  if (!prepared.devices.empty()) {
    if (!std::exchange(has_shown_devices_, true) && observer_.on_device) {
      observer_.on_device(device::names_of(prepared.devices));
    }
    report_.memory.device_budget_bytes =
        prepared.budgets.limits.device_bytes * std::ssize(prepared.devices);
    item().tuned = item().tuned || prepared.is_tuned;
  }
  for (const std::string& warning : prepared.warnings) {
    warn(warning);
  }
}

std::vector<formats::DatasetWriter*> ItemWork::begin_plane(std::int64_t plane,
                                                           const Preparation& prepared,
                                                           OutputFiles& outputs) const {
  const trace::Scope scope(recorder_, {trace::Lane::start, "create outputs"});
  return outputs.begin_plane(plane, prepared);
}

void ItemWork::run_plane(std::int64_t plane, Preparation& prepared, std::vector<OpenStore> stores,
                         KeptCounts* kept) const {
  PlaneRun(setting_, prepared, std::move(stores), kept, prepared.planes.count - plane - 1).run();
}

void ItemWork::with_writers(const Preparation& prepared,
                            const std::function<void(const formats::Copying&)>& copy) {
  const plan::Limits& limits = prepared.budgets.limits;
  std::int64_t thread_bytes = 1;
  for (const auto& [id, which] : prepared.parts) {
    thread_bytes = std::max(thread_bytes, prepared.plan.stores[id].layout.worker_bytes);
  }
  thread_bytes = std::min(thread_bytes, limits.host_bytes);
  const std::int64_t threads =
      std::min<std::int64_t>(limits.host_bytes / thread_bytes, limits.threads);
  const memory::Grant grant(loan_.governor, {.host = threads * thread_bytes},
                            prepared.budgets.capacity, ledger_, observer_.stop,
                            prepared.budgets.is_brief);
  const memory::Lease lease = grant.lease(memory::Pool::host, threads * thread_bytes, "writers");
  copy({static_cast<int>(threads), observer_.stop});
}

void ItemWork::end_plane(std::int64_t plane, const Preparation& prepared, OutputFiles& outputs) {
  const trace::Scope scope(recorder_, {trace::Lane::finish, "publish outputs"});
  const auto end = [&](const formats::Copying& copying) { outputs.end_plane(plane, copying); };
  // A COG's tiles are now copied into their order.
  if (std::ranges::count(prepared.formats, Layout::cog, &OutputFormat::layout) > 0) {
    with_writers(prepared, end);
  } else {
    end({1, observer_.stop});
  }
}

}  // namespace millrace::run
