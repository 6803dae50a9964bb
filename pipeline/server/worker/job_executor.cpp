#include "server/worker/job_executor.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <set>
#include <sstream>
#include <utility>

#include "api/json.hpp"
#include "batch/batch_report.hpp"
#include "batch/items.hpp"
#include "batch/job_run.hpp"
#include "device/self_test.hpp"
#include "formats/driver.hpp"
#include "job/batch.hpp"
#include "job/paths.hpp"
#include "plan/bounds.hpp"
#include "plan/budgets.hpp"
#include "server/submission.hpp"
#include "stages/builtin.hpp"
#include "storage/file.hpp"

namespace millrace::server {
namespace {

constexpr std::int64_t max_small_px = 64'000'000;
constexpr std::int64_t max_medium_px = 512'000'000;
/// The fixed cost of an item, as the number of pixels that take as long.
constexpr std::int64_t min_item_px = 250'000;

/// The most pixels that any pass reads from one store or computes. Cropped pixels do not count.
std::int64_t planned_pixels(const plan::Plan& plan) {
  std::int64_t max_px = 0;
  for (const plan::PlannedPass& planned : plan.passes()) {
    const Size size = planned.pass.size();
    max_px = std::max(max_px, size.area());
    for (const auto& [id, rect] :
         plan::infer_bounds(planned.pass, {0, 0, size.width, size.height}).stores) {
      const BlockLayout& layout = plan.stores[id].layout;
      max_px = std::max(max_px, layout.sequential ? layout.grid.image.area() : rect.area());
    }
  }
  return max_px;
}

std::int64_t item_pixels(const job::Job& job, const plan::EngineCaps& caps) {
  plan::BoundJob bound(job, caps);
  std::int64_t plane_px = 0;
  for (const graph::Node& node : bound.description(0)->graph) {
    plane_px = std::max(plane_px, node.size.area());
  }
  // Planning is slower, but it detects a job that can never fit, which should fail without waiting.
  const std::int64_t planes = std::max(bound.planes().count, bound.most_planes({}));
  if (plane_px > max_small_px / planes) {
    plane_px = planned_pixels(batch::plan_for_this_machine(bound, {}));
  }
  return std::min(plane_px, max_medium_px + 1) * planes;
}

/// The amount of work in a batch.
struct SizeEstimate {
  std::int64_t pixels = 0;       ///< Read or written. Counting stops at JobSize::large.
  bool all_items_small = false;  ///< No item holds its memory for long.

  JobSize size() const {
    if (pixels <= max_small_px) {
      return JobSize::small;
    }
    return pixels <= max_medium_px ? JobSize::medium : JobSize::large;
  }
};

/// Estimates from the files' headers. An item that will fail at once counts as min_item_px.
SizeEstimate estimate_size(const job::Batch& batch, const plan::EngineCaps& caps) {
  SizeEstimate estimate{.all_items_small = true};
  for (std::size_t index = 0; index < batch.size() && estimate.size() != JobSize::large; ++index) {
    std::int64_t pixels = min_item_px;
    try {
      pixels = std::max(pixels, item_pixels(batch.job(index), caps));
    } catch (const Error&) {
      pixels = min_item_px;  // Running the item will report the error.
    }
    estimate.pixels += pixels;
    estimate.all_items_small = estimate.all_items_small && pixels <= max_small_px;
  }
  return estimate;
}

/// Whether the first item fits in the memory reserved for small jobs, and so never waits for a long
/// job to end.
bool fits_in_reserve(const job::Batch& batch, const plan::EngineCaps& caps) {
  try {
    const job::Job job = batch.job(0);
    plan::BoundJob bound(job, caps);
    const plan::Plan plan = batch::plan_for_this_machine(bound, {});
    return std::ranges::all_of(plan.passes(), [&](const plan::PlannedPass& planned) {
      const plan::Schedule& schedule = planned.schedule;
      return memory::Bytes{schedule.device_bytes, schedule.host_bytes}.fits_in(caps.reserve);
    });
  } catch (const Error&) {
    return true;  // The job will fail before it asks for memory.
  }
}

/// The memory that all jobs share, of which a quarter is reserved for small ones.
plan::EngineCaps engine_caps(const job::Resources& resources,
                             const std::vector<device::Info>& devices) {
  plan::Limits limits = plan::settle_budgets(resources, {}, devices.front(), false).limits;
  for (const device::Info& device : devices) {
    limits.device_bytes =
        std::min(limits.device_bytes,
                 plan::settle_budgets(resources, {}, device, false).limits.device_bytes);
  }
  return {{limits.device_bytes, limits.host_bytes},
          {limits.device_bytes / 4, limits.host_bytes / 4}};
}

Outcome::Kind kind_of(const Report& report) {
  if (!report.error) {
    return Outcome::Kind::done;
  }
  return report.error->kind() == ErrorKind::cancelled ? Outcome::Kind::stopped
                                                      : Outcome::Kind::failed;
}

/// Syncs the outputs' folders, so that after a power cut no job is recorded as done while its
/// outputs are missing.
void flush_folders(const job::Batch& batch) {
  if (!batch.job(0).syncs()) {
    return;
  }
  job::FileIdentities identities;
  std::set<std::filesystem::path> folders;
  for (std::size_t index = 0; index < batch.size(); ++index) {
    for (const job::Batch::Written& file : batch.files_written(index)) {
      folders.insert(identities.link_target(file.path).parent_path());
    }
  }
  for (const std::filesystem::path& folder : folders) {
    // Errors are ignored: some file systems cannot sync a folder, and have no need to.
    fsync(storage::File(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), folder)
              .descriptor());
  }
}

Outcome job_outcome(const Report& report, const job::Batch& batch) {
  flush_folders(batch);
  std::ostringstream text;
  write_json(
      report, [&](std::size_t index) { return batch::named_item(report, batch, index); }, text);
  return {.kind = kind_of(report),
          .error = report.error ? report.error->what() : "",
          .error_kind = report.error ? report.error->kind() : ErrorKind::internal,
          .report = std::move(text).str()};
}

job::Job upload_job(const job::Batch& batch) {
  job::Job job = batch.job(0);
  job::Output& output = job.outputs.front();
  output.format = formats::builtin_drivers().writer_for(output.path).keys_that_apply(output.format);
  output.format.sync = false;
  return job;
}

int upload_status(const Error& error, const std::filesystem::path& output) {
  switch (error.kind()) {
    case ErrorKind::job:
      return 400;
    case ErrorKind::file:
      return std::string_view(error.what()).starts_with(output.native()) ? 500 : 400;
    case ErrorKind::budget:
      return 413;
    default:
      return 500;
  }
}

Outcome upload_outcome(const Report& report) {
  Outcome outcome{.kind = kind_of(report), .warnings = report.warnings};
  if (report.error) {
    outcome.status = upload_status(*report.error, report.items.front().outputs.front());
    outcome.error = report.error->what();
  }
  return outcome;
}

}  // namespace

JobExecutor::JobExecutor(Settings settings, device::ExternalCompiler compiler)
    : settings_(std::move(settings)),
      registry_(stages::builtin_stages()),
      devices_(device::select_devices(settings_.read_resources().device).devices),
      caps_(engine_caps(settings_.read_resources(), devices_)),
      engine_(caps_, std::move(compiler)) {
  engine_.open(devices_);
}

Outcome JobExecutor::execute(const Assignment& assignment, std::int64_t other_jobs,
                             const Observer& observer) {
  Report report;
  Outcome outcome;
  try {
    job::Batch batch = batch::find_batch(make_request(assignment.submission, settings_), registry_);
    if (const std::optional<JobSize> size = admit(batch, assignment, other_jobs)) {
      outcome = {.kind = Outcome::Kind::too_large, .size = *size};
    } else if (assignment.is_upload()) {
      report = engine_.run(upload_job(batch), observer);
      outcome = upload_outcome(report);
    } else {
      using enum job::Portion::Resume;
      batch.portion().resume = assignment.is_rerun ? items : nothing;
      report = engine_.run(batch, observer);
      outcome = job_outcome(report, batch);
    }
  } catch (...) {
    outcome = Outcome::failure(current_http_error());
  }
  if (report.error && report.error->kind() == ErrorKind::device && !engine_.is_responsive()) {
    throw Error(*report.error);
  }
  return outcome;
}

std::optional<JobSize> JobExecutor::admit(job::Batch& batch, const Assignment& assignment,
                                          std::int64_t other_jobs) const {
  job::Resources& resources = batch.resources();
  int threads = threads_;
  if (assignment.size != JobSize::large) {
    const SizeEstimate estimate = estimate_size(batch, caps_);
    if (assignment.is_upload() ? estimate.pixels > max_upload_px
                               : estimate.size() > assignment.size) {
      return estimate.size();
    }
    resources.may_use_reserve = estimate.all_items_small;
  }
  if (assignment.size == JobSize::small) {
    resources.shares_device = other_jobs > 0;
    threads = static_cast<int>(std::max<std::int64_t>(1, threads / (other_jobs + 1)));
  }
  resources.threads = std::min(threads, resources.threads.value_or(threads));
  // A job beyond the reserve may wait for memory, and must not block a thread for small jobs.
  const bool exceeds_reserve = assignment.size == JobSize::small && !assignment.is_upload() &&
                               !fits_in_reserve(batch, caps_);
  return exceeds_reserve ? std::optional(JobSize::medium) : std::nullopt;
}

WorkerStatus JobExecutor::status() const {
  const batch::Engine::MemoryUse memory_use = engine_.memory_use();
  return {.device = device::names_of(devices_),
          .device_budget_bytes = caps_.device_memory_bytes.value() * std::ssize(devices_),
          .device_granted_bytes = memory_use.granted.device,
          .device_pooled_bytes = memory_use.pooled_device_bytes,
          .host_budget_bytes = caps_.host_memory_bytes.value(),
          .host_granted_bytes = memory_use.granted.host};
}

}  // namespace millrace::server
