#include "run/item_run.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/error.hpp"
#include "run/flow.hpp"
#include "run/output_files.hpp"
#include "run/plane_run.hpp"
#include "run/preparation.hpp"

namespace millrace::run {
namespace {

Report::Item item_of(const job::Job& job) {
  Report::Item item;
  if (!job.inputs.empty()) {
    item.input = job.inputs.front().path;
  }
  for (const job::Output& output : job.outputs) {
    item.outputs.push_back(output.path);
  }
  return item;
}

class ItemRun {
 public:
  ItemRun(const job::Job& job, const Loan& loan, const Observer& observer,
          trace::Recorder* recorder)
      : job_(job), loan_(loan), observer_(observer), recorder_(recorder) {}

  Report run() && {
    const Stopwatch stopwatch;
    try {
      run_planes();
      item().status = Report::Status::done;
    } catch (...) {
      report_.error = current_error();
      item().error = report_.error->what();
    }
    account();
    report_.wall_s = stopwatch.seconds();
    return std::move(report_);
  }

 private:
  Report::Item& item() { return report_.items.front(); }

  void run_planes() {
    std::optional<trace::Scope> phase(std::in_place, recorder_,
                                      trace::Activity{trace::Lane::start, "read headers"});
    InputFiles inputs(job_, loan_.options);
    OutputFiles outputs(job_, inputs);
    item().outputs = outputs.paths();
    spool_folder_ = inputs.spool_folder();
    phase.reset();

    for (std::int64_t plane = 0; plane < inputs.planes().count; ++plane) {
      const bool is_early = plane == 0 && head_start_.bytes > 0;
      Preparation prepared =
          prepare(job_, inputs, plane, loan_.options, recorder_, is_early ? &head_start_ : nullptr);
      if (prepared.device.type == "cpu") {
        head_start_.until.request_stop();
      }
      note(prepared);
      if (plane == 0) {
        device_ = loan_.open_device(prepared.device);
      }
      run_plane(plane, prepared, outputs);
    }
  }

  /// Each thing is told once, however many planes it is true of.
  void note(const Preparation& prepared) {
    if (report_.devices.empty() && observer_.on_device) {
      observer_.on_device(prepared.device.name);
    }
    report_.devices = {{prepared.device.name, prepared.device.type}};
    report_.memory.device_budget_bytes = prepared.budgets.limits.device_bytes;
    report_.memory.host_budget_bytes = prepared.budgets.host_bytes_with_head_start;
    item().tuned = prepared.is_tuned;
    for (const std::string& warning : prepared.warnings) {
      if (std::ranges::count(report_.warnings, warning) == 0) {
        report_.warnings.push_back(warning);
        if (observer_.on_warning) {
          observer_.on_warning(warning);
        }
      }
    }
  }

  void run_plane(std::int64_t plane, Preparation& prepared, OutputFiles& outputs) {
    std::optional<trace::Scope> phase(std::in_place, recorder_,
                                      trace::Activity{trace::Lane::start, "create outputs"});
    const std::vector<io::Sink*> sinks = outputs.begin_plane(plane, prepared);
    phase.reset();

    const PlaneSetting setting{spool_folder_, loan_.governor, ledger_,     tally_,
                               observer_,     recorder_,      head_start_, loan_.findings};
    PlaneRun(setting, prepared, sinks, prepared.planes.count - plane - 1).run(device_);

    phase.emplace(recorder_, trace::Activity{trace::Lane::finish, "publish outputs"});
    end_plane(plane, prepared, outputs);
  }

  /// A COG's tiles are now copied into their order, by as many threads as the budget has room for.
  void end_plane(std::int64_t plane, const Preparation& prepared, OutputFiles& outputs) {
    std::int64_t thread_bytes = 0;
    for (const auto& [id, which] : prepared.parts) {
      if (prepared.formats[which.output].layout == Layout::cog) {
        thread_bytes = std::max(thread_bytes, prepared.plan.stores[id].layout.worker_bytes);
      }
    }
    if (thread_bytes == 0) {
      outputs.end_plane(plane, 1, observer_.stop);
      return;
    }
    const plan::Limits& limits = prepared.budgets.limits;
    const std::int64_t threads =
        std::min<std::int64_t>(limits.host_bytes / thread_bytes, limits.threads);
    const memory::Grant grant(loan_.governor, {.host = threads * thread_bytes},
                              prepared.budgets.capacity, ledger_, observer_.stop,
                              prepared.budgets.is_brief);
    const memory::Lease lease = grant.lease(memory::Pool::host, threads * thread_bytes, "writers");
    outputs.end_plane(plane, static_cast<int>(threads), observer_.stop);
  }

  void account() {
    ensure(ledger_.live() == memory::Bytes{}, "a run gives back all of its memory");
    report_.memory.device_peak_bytes = ledger_.peak().device;
    report_.memory.largest_buffer_bytes = ledger_.largest().device;
    report_.memory.host_peak_bytes = ledger_.peak().host;
    report_.memory.replans = tally_.replans;
    tally_.time(report_);
    item().chunk = {tally_.chunk.width, tally_.chunk.height};
    item().chunks = tally_.chunks;
    if (tally_.needed_bytes > 0) {
      item().decoded_ratio =
          static_cast<double>(tally_.decoded_bytes) / static_cast<double>(tally_.needed_bytes);
    }
  }

  const job::Job& job_;
  const Loan& loan_;
  const Observer& observer_;
  trace::Recorder* recorder_;
  Report report_{.items = {item_of(job_)}};
  memory::Ledger ledger_{recorder_};
  Tally tally_;
  HeadStart head_start_{head_start_bytes(job_.resources, loan_.options, loan_.early_share),
                        // One core is for the driver.
                        job_.resources.threads.value_or(usable_cores()) - 1, loan_.governor, tally_,
                        recorder_};
  std::filesystem::path spool_folder_;
  std::shared_future<device::Device&> device_;
};

}  // namespace

Report run_item(const job::Job& job, const Loan& loan, const Observer& observer,
                trace::Recorder* recorder) {
  return ItemRun(job, loan, observer, recorder).run();
}

}  // namespace millrace::run
