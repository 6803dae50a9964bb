#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "core/stopwatch.hpp"
#include "server/settings.hpp"
#include "server/worker/worker_process.hpp"

namespace millrace::server {

/// Decides whether one job is the cause of the worker exits that happened while it ran.
///
/// An exit is evidence only if no other job was running. So a suspect job is run in isolation: it
/// has the worker to itself until it ends, or has lasted much longer than before its exits. All
/// other jobs wait meanwhile, so a long job is isolated only after several unattributed exits.
class CrashAttribution {
 public:
  /// Records a worker exit that came `run_s` after the job started.
  void add(const std::shared_ptr<WorkerExit>& worker_exit, double run_s, bool was_alone);

  /// The sum of the scores of the exits that are not yet attributed to any job.
  int score() const;
  bool needs_isolation(bool is_long) const;
  double isolation_s(bool is_long) const;
  /// Forgets the exits, when the job has survived its isolation. Any later isolation may be longer.
  void clear();

  /// Whether the job must fail, because enough workers have exited while it ran alone.
  bool is_culprit() const;
  /// Marks this job's exits as explained, which clears the other jobs that were running then.
  void attribute_exits() const;

 private:
  std::vector<std::shared_ptr<WorkerExit>> exits_;
  int isolated_score_ = 0;
  double longest_run_s_ = 0;
  double max_short_isolation_s_ = 10;
};

/// Keeps a worker process running, and runs each assignment on it. If the worker exits, it starts
/// another and runs the assignments again, unless one has caused the exits. Thread-safe.
class Supervisor {
 public:
  /// Waits for the first worker to open its device. Throws ErrorKind::device if it cannot, and
  /// ErrorKind::cancelled if a stop is requested first.
  Supervisor(const Settings& settings, const std::stop_token& stop);
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor() { close(); }

  /// Blocks until the assignment has an outcome. `should_stop` is polled, and must not block. If a
  /// job ignores a stop for Settings::grace_s and no job makes progress, the worker is replaced.
  Outcome run(Assignment assignment, const std::function<bool()>& should_stop);
  /// Kills the worker. Every assignment ends as Outcome::Kind::stopped.
  void close();

  struct Health {
    WorkerStatus status;  ///< `done_pixels` includes those of earlier workers.
    pid_t worker = 0;     ///< 0 while none is ready.
    std::int64_t worker_exits = 0;
    std::string start_error;  ///< Why the last worker could not start. Empty if it did.
  };

  Health health() const;

 private:
  /// The state of one call of run().
  struct ActiveJob {
    std::string id;
    bool is_upload = false;
    bool is_long = false;
    bool is_running = false;
    bool is_isolated = false;
    Stopwatch since_start;
    std::optional<Stopwatch> since_stop_request;
    CrashAttribution crashes;
    std::optional<Outcome> outcome;

    bool needs_isolation() const { return !outcome && crashes.needs_isolation(is_long); }
  };

  /// Null if no job needs isolation, or if some job is still running.
  const ActiveJob* next_to_isolate() const;
  bool may_start(const ActiveJob& active) const;
  void advance(ActiveJob& active, Assignment& assignment, bool should_stop,
               std::unique_lock<std::mutex>& lock);
  void send_to_worker(const char* key, Message value, std::unique_lock<std::mutex>& lock);

  void restart_workers(const std::stop_token& stop);
  WorkerExit run_until_exit(const std::shared_ptr<WorkerProcess>& worker,
                            const std::stop_token& stop);
  void handle_message(const Message& message, const std::shared_ptr<WorkerProcess>& worker);
  void handle_exit(const std::shared_ptr<WorkerExit>& worker_exit);

  const Settings& settings_;
  const int max_running_uploads_;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<ActiveJob> jobs_;              ///< In order of arrival.
  std::shared_ptr<WorkerProcess> worker_;  ///< Null while none is ready.
  Health health_;
  std::int64_t earlier_pixels_ = 0;
  Stopwatch since_progress_;
  bool is_replacing_ = false;  ///< The supervisor killed the worker, so no job is to blame.
  std::jthread restarter_;
};

}  // namespace millrace::server
