#pragma once

#include <array>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "millrace/error.hpp"
#include "server/queue/database.hpp"
#include "server/submission.hpp"

namespace millrace::server {

constexpr auto job_states =
    std::to_array<std::string_view>({"queued", "running", "done", "failed", "cancelled"});

/// The jobs that the server has accepted, stored in SQLite. Thread-safe.
class Queue {
 public:
  /// Opens or creates the queue. Jobs that were running when the last server ended are queued
  /// again.
  Queue(const std::filesystem::path& file, std::int64_t max_unfinished);

  /// A job to add.
  struct Entry {
    std::string body;
    std::string idempotency_key;  ///< Empty if the client gave none.
    std::int64_t priority = 0;
    std::string preset;
    std::string preset_text;  ///< A copy, since the preset's file may change.
    std::string input;        ///< The first input, for display.
    std::string output;
    std::int64_t items = 0;
  };

  /// Returns the id of the job with the entry's idempotency key, if there is one. Throws an
  /// HttpError if that job had another body, or if the entry is new and the queue is full.
  std::optional<std::string> find_duplicate(const Entry& entry);
  /// Adds the job durably unless find_duplicate() finds it, and returns its id.
  std::string add(const Entry& entry);

  /// Returns a job's record, with all the API's fields but `progress`. Like cancel(), it throws an
  /// HttpError for an unknown id.
  Json find(const std::string& id);
  /// Cancels a job, waits up to `timeout` for it to stop running, and returns whether it has.
  bool cancel(const std::string& id, std::chrono::milliseconds timeout);

  struct Page {
    std::vector<Json> jobs;  ///< Records without their reports, the newest first.
    std::optional<std::int64_t> next;
  };

  /// Lists the jobs in `state`, or all if that is empty. `after` is the previous Page::next.
  Page list(const std::string& state, std::optional<std::int64_t> after, std::int64_t limit);

  struct Counts {
    std::map<std::string, std::int64_t> current;  ///< The jobs in each state now.
    std::map<std::string, std::int64_t> ended;    ///< The jobs that have ended since the start.
  };

  Counts counts() const;
  /// Deletes the jobs that ended more than `age_s` ago.
  void expire(double age_s);

  /// A job that a thread has taken from the queue to run.
  struct Claim {
    std::string id;
    std::string body;
    std::string preset_text;
    bool is_rerun = false;
    std::stop_token cancelled;
  };

  /// Waits for the next job of a size, and marks it as running. Empty if a stop is requested.
  /// The caller must follow each claim with end(), requeue() or requeue_as().
  std::optional<Claim> claim(JobSize size, const std::stop_token& stop);
  void end(const std::string& id, const std::string& state, const std::optional<Error>& error,
           const std::string& report);
  void requeue(const std::string& id);
  /// Requeues a job that did not run because it proved to be of a larger size.
  void requeue_as(JobSize size, const std::string& id, bool is_rerun);

 private:
  std::optional<std::string> find_duplicate_locked(const Entry& entry);
  Json row_of(const std::string& id, std::string_view columns);
  std::vector<Json> query_durably(const std::string& sql, const std::vector<Json>& values);
  void requeue_locked(const std::string& id);
  void count_transition(const std::string& from, const std::string& to);

  const std::int64_t max_unfinished_;
  mutable std::mutex mutex_;
  std::array<std::condition_variable_any, job_size_count> queued_;
  std::condition_variable stopped_running_;
  Database database_;
  Counts counts_;
  std::map<std::string, std::stop_source> running_;
};

}  // namespace millrace::server
