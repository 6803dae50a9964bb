#include "server/worker/workshop.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <sstream>
#include <utility>

#include "api/report_json.hpp"
#include "batch/batch_report.hpp"
#include "batch/items.hpp"
#include "device/self_test.hpp"
#include "formats/driver.hpp"
#include "job/paths.hpp"
#include "server/worker/compiler_process.hpp"
#include "server/worker/weighing.hpp"
#include "stages/builtin.hpp"
#include "storage/file.hpp"

namespace millrace::server {
namespace {

plan::EngineCaps sharing_of(const job::Resources& resources,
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
  return report.error->kind() == ErrorKind::cancelled ? Outcome::Kind::withdrawn
                                                      : Outcome::Kind::failed;
}

/// The record of a job that is done must not outlast its outputs' names in a power cut.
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
    // Some file systems cannot, and have no need to.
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

Workshop::Workshop(Settings settings)
    : settings_(std::move(settings)),
      registry_(stages::builtin_stages()),
      devices_(device::select_devices(settings_.read_resources().device).devices),
      sharing_(sharing_of(settings_.read_resources(), devices_)),
      engine_(sharing_, compile_in_child) {
  engine_.open(devices_);
}

Outcome Workshop::carry_out(const Order& order, std::int64_t others, const Observer& observer) {
  Report report;
  Outcome outcome;
  try {
    job::Batch batch = batch::find_batch(request_of(order.submission, settings_), registry_);
    if (const std::optional<JobSize> size = admit(batch, order, others)) {
      outcome = {.kind = Outcome::Kind::too_large, .size = *size};
    } else if (order.is_upload()) {
      report = engine_.run(upload_job(batch), observer);
      outcome = upload_outcome(report);
    } else {
      using enum job::Portion::Resume;
      batch.portion().resume = order.is_rerun ? items : nothing;
      report = engine_.run(batch, observer);
      outcome = job_outcome(report, batch);
    }
  } catch (...) {
    outcome = Outcome::failure(current_refusal());
  }
  if (report.error && report.error->kind() == ErrorKind::device && !engine_.is_responsive()) {
    throw Error(*report.error);
  }
  return outcome;
}

std::optional<JobSize> Workshop::admit(job::Batch& batch, const Order& order,
                                       std::int64_t others) const {
  job::Resources& resources = batch.resources();
  int threads = threads_;
  if (order.size != JobSize::large) {
    const Weight weight = weigh(batch, sharing_);
    if (order.is_upload() ? weight.pixels > most_upload_px : weight.size() > order.size) {
      return weight.size();
    }
    resources.may_use_reserve = weight.is_brief;
  }
  if (order.size == JobSize::small) {
    resources.shares_device = others > 0;
    threads = static_cast<int>(std::max<std::int64_t>(1, threads / (others + 1)));
  }
  resources.threads = std::min(threads, resources.threads.value_or(threads));
  // It may have to wait for memory, which it must not do in the place of a small job.
  const bool is_greedy =
      order.size == JobSize::small && !order.is_upload() && !fits_in_reserve(batch, sharing_);
  return is_greedy ? std::optional(JobSize::medium) : std::nullopt;
}

Vitals Workshop::vitals() const {
  const batch::Engine::MemoryUse holdings = engine_.memory_use();
  return {.device = device::names_of(devices_),
          .device_budget_bytes = sharing_.device_memory_bytes.value() * std::ssize(devices_),
          .device_granted_bytes = holdings.granted.device,
          .device_kept_bytes = holdings.pooled_device_bytes,
          .host_budget_bytes = sharing_.host_memory_bytes.value(),
          .host_granted_bytes = holdings.granted.host};
}

}  // namespace millrace::server
