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
#include "server/job_size.hpp"
#include "server/queue/database.hpp"

namespace millrace::server {

constexpr auto job_states =
    std::to_array<std::string_view>({"queued", "running", "done", "failed", "cancelled"});

/// The jobs that the server has accepted, on disk. Thread-safe.
class Queue {
 public:
  /// Jobs that were running are queued again. It holds at most `most_unfinished`.
  Queue(const std::filesystem::path& file, std::int64_t most_unfinished);

  struct Entry {
    std::string body;
    std::string idempotency_key;  ///< Empty for none.
    std::int64_t priority = 0;
    std::string preset;
    std::string preset_text;  ///< As it was checked, whatever becomes of the file.
    std::string input;        ///< The first, to show.
    std::string output;
    std::int64_t items = 0;
  };

  /// The id of the job that has the entry's key. Throws a Refusal if that has another body, or if
  /// there is none and no room for one.
  std::optional<std::string> find_repeat(const Entry& entry);
  /// The same, but it adds a new job, which is on the disk when this returns.
  std::string add(const Entry& entry);

  /// Records have the API's fields, but for `progress`. These throw a Refusal for an unknown id.
  Json find(const std::string& id);
  /// Gives a running job this long to end, and says whether the job has.
  bool cancel(const std::string& id, std::chrono::milliseconds patience);

  struct Page {
    std::vector<Json> jobs;  ///< The newest first, with no reports.
    std::optional<std::int64_t> next;
  };

  /// `state` may be empty, and `after` is the `next` of the page before.
  Page list(const std::string& state, std::optional<std::int64_t> after, std::int64_t limit);

  struct Counts {
    std::map<std::string, std::int64_t> held;   ///< By state.
    std::map<std::string, std::int64_t> ended;  ///< Since the server started.
  };

  Counts counts() const;
  /// Forgets the jobs that ended longer ago.
  void expire(double age_s);

  struct Claim {
    std::string id;
    std::string body;
    std::string preset_text;
    bool is_rerun = false;
    std::stop_token cancelled;
  };

  /// Waits for the next job of a size, and marks it as running. Empty once `stop` has come. Each
  /// claim is followed by one of the next three calls.
  std::optional<Claim> claim(JobSize size, const std::stop_token& stop);
  void end(const std::string& id, const std::string& state, const std::optional<Error>& error,
           const std::string& report);
  void put_back(const std::string& id);
  /// For a job that has only been weighed.
  void put_back_as(JobSize size, const std::string& id, bool is_rerun);

 private:
  std::optional<std::string> repeat_of(const Entry& entry);
  Json row_of(const std::string& id, std::string_view columns);
  std::vector<Json> query_durably(const std::string& sql, const std::vector<Json>& values);
  void requeue(const std::string& id);
  void count_move(const std::string& from, const std::string& to);

  const std::int64_t most_unfinished_;
  mutable std::mutex mutex_;
  std::array<std::condition_variable_any, job_sizes> queued_;
  std::condition_variable left_;
  Database database_;
  Counts counts_;
  std::map<std::string, std::stop_source> running_;
};

}  // namespace millrace::server
