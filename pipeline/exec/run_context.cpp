#include "exec/run_context.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/error.hpp"

namespace millrace::exec {
namespace {

/// Sets the report's times. A time on the device is the mean over the report's devices.
void report_times(const RunStats& stats, Report& report) {
  using enum device::Lane;
  const auto busy_s = [&](std::initializer_list<device::Lane> lanes) {
    double seconds = 0;
    for (const auto& [device, timeline] : stats.timelines) {
      seconds += timeline.busy_s(lanes) / static_cast<double>(report.devices.size());
    }
    return seconds;
  };
  report.busy_s = {.read = std::max(stats.read_s, stats.decode_s),
                   .upload = busy_s({upload}),
                   .compute = busy_s({compute}),
                   .download = busy_s({download}),
                   .encode = std::max(stats.encode_s, busy_s({deflate})),
                   .write = stats.writing.seconds(),
                   .deflate = busy_s({deflate}),
                   .decode = stats.decode_s};
  report.overlap_s = {.upload_compute = busy_s({upload, compute}),
                      .compute_download = busy_s({compute, download}),
                      .upload_download = busy_s({upload, download}),
                      .all_three = busy_s({upload, compute, download})};
  report.longest_launch_ms = 1000 * stats.longest_decode_launch_s;
  for (const auto& [device, timeline] : stats.timelines) {
    report.longest_launch_ms = std::max(report.longest_launch_ms, timeline.longest_launch_ms());
  }
  report.limited_by = limiting_activity(report.busy_s);
}

}  // namespace

void SharedStopwatch::enter() {
  const std::scoped_lock lock(mutex_);
  if (inside_++ == 0) {
    since_first_ = {};
  }
}

void SharedStopwatch::leave() {
  const std::scoped_lock lock(mutex_);
  if (--inside_ == 0) {
    seconds_ += since_first_.seconds();
  }
}

double SharedStopwatch::seconds() const {
  const std::scoped_lock lock(mutex_);
  return seconds_;
}

void RunContext::warn(const std::string& message) {
  if (std::ranges::count(report.warnings, message) == 0) {
    report.warnings.push_back(message);
    if (observer.on_warning) {
      observer.on_warning(message);
    }
  }
}

objects::Workspace RunContext::workspace(const plan::Budgets& budgets,
                                         const std::filesystem::path& folder) {
  struct HeldBytes {
    HeldBytes(RunContext& context, const plan::Budgets& within, std::int64_t bytes)
        : grant(context.governor, {.host = bytes}, within.capacity, context.ledger,
                context.observer.stop, within.may_use_reserve),
          lease(grant.lease(memory::Pool::host, bytes, "objects")) {}

    memory::Grant grant;
    memory::Lease lease;
  };
  return {folder,
          budgets.full_host_bytes,
          budgets.limits.host_bytes,
          budgets.limits.threads,
          observer.stop,
          [this, budgets](std::int64_t bytes) {
            return std::make_shared<HeldBytes>(*this, budgets, bytes);
          }};
}

void RunContext::show_progress() const {
  if (observer.on_progress) {
    observer.on_progress(stats.progress);
  }
}

Report RunContext::take_report() {
  ensure(ledger.live() == memory::Bytes{}, "a run gives back all of its memory");
  report.memory.device_peak_bytes = ledger.peak().device;
  report.memory.largest_buffer_bytes = ledger.largest().device;
  report.memory.host_peak_bytes = ledger.peak().host;
  report.devices = devices.reports();
  report_times(stats, report);
  for (const Report::Device& device : report.devices) {
    item().chunks += device.chunks;
  }
  if (stats.needed_bytes > 0) {
    item().decoded_ratio =
        static_cast<double>(stats.decoded_bytes) / static_cast<double>(stats.needed_bytes);
  }
  report.decoded_bytes = stats.decoded_bytes;
  report.wall_s = stopwatch.seconds();
  return std::move(report);
}

std::string_view limiting_activity(const Report::Busy& busy) {
  // Kernels take turns on the device, so they hold up a run together.
  using Activity = std::pair<double, std::string_view>;
  const std::string_view kernels =
      std::max({Activity{busy.compute, "compute"}, Activity{busy.deflate, "encode"},
                Activity{busy.decode, "read"}})
          .second;
  const std::array<Activity, 6> activities{{{busy.read, "read"},
                                            {busy.upload, "upload"},
                                            {busy.decode + busy.compute + busy.deflate, kernels},
                                            {busy.download, "download"},
                                            {busy.encode, "encode"},
                                            {busy.write, "write"}}};
  const auto [longest_s, name] = std::ranges::max(activities);
  return longest_s > 0 ? name : "";
}

}  // namespace millrace::exec
