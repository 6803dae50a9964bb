#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <unordered_set>

#include "job/batch.hpp"
#include "millrace/observer.hpp"
#include "millrace/report.hpp"

namespace millrace::batch {

/// Sums the reports of a batch's items, and shows their progress to one observer. Thread-safe.
class BatchReport {
 public:
  BatchReport(std::size_t items, const Observer& observer);

  /// Returns the observer for one item's run.
  Observer observer_for(std::size_t index, const std::stop_token& stop);
  void warn(const std::string& message);

  /// Each item ends with add_run() or, if it did not run, with add_item(). `thread_share` is the
  /// item's fraction of the batch's threads.
  void add_run(std::size_t index, Report report, double thread_share);
  void add_item(std::size_t index, Report::Item item);

  std::set<int> lost_devices();

  /// Returns the report, which still lacks its memory peaks and its wall time.
  Report finish() &&;

 private:
  void show_device(const std::string& name);
  void show_progress(std::size_t index, const Progress& progress);
  void add_device(const Report::Device& device);
  void add_times(const Report& report, double thread_share);
  void add_failure(const Error& error);
  std::optional<Error> overall_error() const;

  const Observer& observer_;
  std::mutex mutex_;
  Report report_;
  std::unordered_set<std::string> warnings_;
  bool has_shown_device_ = false;

  std::map<std::size_t, Progress> in_flight_;
  Progress sum_;  ///< The progress of the items that have shown any.
  std::size_t counted_items_ = 0;
  std::size_t uncounted_items_ = 0;  ///< Items that have neither shown progress nor ended.

  std::optional<Error> first_failure_;
  std::optional<Error> fatal_failure_;
  bool failures_are_alike_ = true;  ///< All failures have one ErrorKind.
};

/// Whether no other item can succeed after this error.
bool stops_a_batch(const Error& error);

/// Returns `item` with the paths that the batch lists for it.
Report::Item listed_item(const job::Batch& batch, std::size_t index, Report::Item item = {});

/// Returns an item of a batch's report, with the paths that the report leaves out to save memory.
Report::Item named_item(const Report& report, const job::Batch& batch, std::size_t index);

/// Gives every item of a batch's report its paths.
void name_items(Report& report, const job::Batch& batch);

}  // namespace millrace::batch
