#include "batch/batch_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/url.hpp"
#include "exec/run_context.hpp"

namespace millrace::batch {
namespace {

constexpr std::size_t most_shown_warnings = 20;

}  // namespace

BatchReport::BatchReport(std::size_t items, const Observer& observer)
    : observer_(observer), uncounted_items_(items) {
  report_.items.resize(items);
}

Observer BatchReport::observer_for(std::size_t index, const std::stop_token& stop) {
  return {.on_device = [this](const std::string& name) { show_device(name); },
          .on_warning = [this](const std::string& message) { warn(message); },
          .on_progress = [this, index](const Progress& now) { show_progress(index, now); },
          .stop = stop};
}

void BatchReport::warn(const std::string& message) {
  const std::scoped_lock lock(mutex_);
  if (!warnings_.insert(message).second) {
    return;
  }
  report_.warnings.push_back(message);
  if (observer_.on_warning && warnings_.size() <= most_shown_warnings + 1) {
    observer_.on_warning(warnings_.size() <= most_shown_warnings
                             ? message
                             : "there are more warnings, which only the report lists");
  }
}

void BatchReport::show_device(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  if (observer_.on_device && !std::exchange(has_shown_device_, true)) {
    observer_.on_device(name);
  }
}

void BatchReport::show_progress(std::size_t index, const Progress& progress) {
  const std::scoped_lock lock(mutex_);
  const auto [item, is_new] = in_flight_.try_emplace(index);
  if (is_new) {
    ++counted_items_;
    --uncounted_items_;
  }
  const Progress before = std::exchange(item->second, progress);
  sum_.done_pixels += progress.done_pixels - before.done_pixels;
  sum_.total_pixels += progress.total_pixels - before.total_pixels;
  if (observer_.on_progress) {
    // The items to come are taken to be like those so far.
    const auto coming_pixels =
        static_cast<std::int64_t>(sum_.total_pixels / counted_items_ * uncounted_items_);
    observer_.on_progress({sum_.done_pixels, sum_.total_pixels + coming_pixels});
  }
}

void BatchReport::add_run(std::size_t index, Report report, double thread_share) {
  add_item(index, std::move(report.items.front()));
  const std::scoped_lock lock(mutex_);
  for (const Report::Device& device : report.devices) {
    add_device(device);
  }
  report_.decoded_bytes += report.decoded_bytes;
  Report::Memory& memory = report_.memory;
  memory.device_budget_bytes =
      std::max(memory.device_budget_bytes, report.memory.device_budget_bytes);
  memory.host_budget_bytes = std::max(memory.host_budget_bytes, report.memory.host_budget_bytes);
  memory.replans += report.memory.replans;
  add_times(report, thread_share);
  if (report.error) {
    add_failure(*report.error);
  }
}

void BatchReport::add_item(std::size_t index, Report::Item item) {
  if (item.status != Report::Status::failed && report_.items.size() > 1) {
    // Paths would be most of a long report. Exchanging them frees their memory, as clear() does
    // not.
    std::exchange(item.input, {});
    std::exchange(item.outputs, {});
  }
  const std::scoped_lock lock(mutex_);
  report_.items[index] = std::move(item);
  if (const auto ended = in_flight_.extract(index)) {
    sum_.total_pixels -= ended.mapped().total_pixels - ended.mapped().done_pixels;
  } else {
    --uncounted_items_;
  }
}

void BatchReport::add_device(const Report::Device& device) {
  const auto known = std::ranges::find(report_.devices, device.index, &Report::Device::index);
  if (known == report_.devices.end()) {
    report_.devices.push_back(device);
  } else {
    known->chunks += device.chunks;
    known->error = known->error.empty() ? device.error : known->error;
  }
}

std::set<int> BatchReport::lost_devices() {
  const std::scoped_lock lock(mutex_);
  std::set<int> lost;
  for (const Report::Device& device : report_.devices) {
    if (!device.error.empty()) {
      lost.insert(device.index);
    }
  }
  return lost;
}

void BatchReport::add_times(const Report& report, double thread_share) {
  // With the machine to itself, an activity of the host would have had all the threads.
  Report::Busy& busy = report_.busy_s;
  busy.read += report.busy_s.read * thread_share;
  busy.encode += std::max(report.busy_s.encode * thread_share, report.busy_s.deflate);
  busy.write += report.busy_s.write * thread_share;
  busy.upload += report.busy_s.upload;
  busy.compute += report.busy_s.compute;
  busy.download += report.busy_s.download;
  busy.deflate += report.busy_s.deflate;
  busy.decode += report.busy_s.decode;

  Report::Overlap& overlap = report_.overlap_s;
  overlap.upload_compute += report.overlap_s.upload_compute;
  overlap.compute_download += report.overlap_s.compute_download;
  overlap.upload_download += report.overlap_s.upload_download;
  overlap.all_three += report.overlap_s.all_three;
  report_.longest_launch_ms = std::max(report_.longest_launch_ms, report.longest_launch_ms);
}

void BatchReport::add_failure(const Error& error) {
  if (!first_failure_) {
    first_failure_ = error;
  }
  if (!fatal_failure_ && stops_a_batch(error)) {
    fatal_failure_ = error;
  }
  failures_are_alike_ = failures_are_alike_ && error.kind() == first_failure_->kind();
}

std::optional<Error> BatchReport::overall_error() const {
  const std::vector<Report::Item>& items = report_.items;
  if (!first_failure_ || fatal_failure_ || items.size() == 1) {
    return fatal_failure_ ? fatal_failure_ : first_failure_;
  }
  const auto failed = std::ranges::count(items, Report::Status::failed, &Report::Item::status);
  if (std::ranges::count(items, first_failure_->what(), &Report::Item::error) ==
      std::ssize(items)) {
    return first_failure_;
  }
  // ErrorKind::job promises that nothing was written.
  const bool keeps_kind = failures_are_alike_ &&
                          (first_failure_->kind() != ErrorKind::job || failed == std::ssize(items));
  return Error(keeps_kind ? first_failure_->kind() : ErrorKind::file,
               fmt::format("{} of {} files failed", failed, items.size()));
}

Report BatchReport::finish() && {
  report_.error = overall_error();
  report_.limited_by = exec::limiting_activity(report_.busy_s);
  return std::move(report_);
}

bool stops_a_batch(const Error& error) {
  return error.kind() == ErrorKind::device || error.kind() == ErrorKind::kernel ||
         error.kind() == ErrorKind::cancelled;
}

Report::Item listed_item(const job::Batch& batch, std::size_t index, Report::Item item) {
  item.input = shown_path(batch.first_input(index));
  std::ranges::transform(batch.files_written(index), std::back_inserter(item.outputs),
                         &job::Batch::Written::path);
  return item;
}

Report::Item named_item(const Report& report, const job::Batch& batch, std::size_t index) {
  const Report::Item& item = report.items[index];
  const bool has_no_outputs = batch.portion().phase == job::Portion::Phase::measure;
  return !item.outputs.empty() || has_no_outputs ? item : listed_item(batch, index, item);
}

void name_items(Report& report, const job::Batch& batch) {
  for (std::size_t index = 0; index < report.items.size(); ++index) {
    report.items[index] = named_item(report, batch, index);
  }
}

}  // namespace millrace::batch
