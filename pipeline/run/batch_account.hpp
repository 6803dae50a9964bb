#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <unordered_set>

#include "millrace/observer.hpp"
#include "millrace/report.hpp"

namespace millrace::run {

/// Tells one observer of all the items of a batch, and sums their reports. Thread-safe.
class BatchAccount {
 public:
  BatchAccount(std::size_t items, const Observer& observer);

  /// For the run of one item.
  Observer observer_for(std::size_t index, const std::stop_token& stop);
  void warn(const std::string& message);

  /// Each item ends with one of these. `thread_share` is its part of the batch's threads.
  void add_run(std::size_t index, Report report, double thread_share);
  void add_unrun(std::size_t index, Report::Item item);

  /// Those that have failed, so far.
  std::set<int> lost_devices();

  /// The report, but for its peaks and its wall time.
  Report conclude() &&;

 private:
  void show_device(const std::string& name);
  void show_progress(std::size_t index, const Progress& progress);
  void add_device(const Report::Device& device);
  void add_times(const Report& report, double thread_share);
  void add_failure(const Error& error);
  std::optional<Error> verdict() const;

  const Observer& observer_;
  std::mutex mutex_;
  Report report_;
  std::unordered_set<std::string> warnings_;
  bool has_shown_device_ = false;

  std::map<std::size_t, Progress> under_way_;
  Progress sum_;  ///< Of the items that have shown any.
  std::size_t counted_items_ = 0;
  std::size_t uncounted_items_ = 0;  ///< Those that have yet to show any, or to end.

  std::optional<Error> first_failure_;
  std::optional<Error> fatal_failure_;
  bool failures_are_alike_ = true;  ///< In their kind.
};

/// Whether no other item can succeed after this.
bool stops_a_batch(const Error& error);

}  // namespace millrace::run
