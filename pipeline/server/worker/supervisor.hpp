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

#include "core/stopwatch.hpp"
#include "server/settings.hpp"
#include "server/worker/suspicion.hpp"
#include "server/worker/worker_process.hpp"

namespace millrace::server {

/// Keeps a worker alive, and sees each order through to an outcome, however many workers that
/// takes. Thread-safe.
class Supervisor {
 public:
  /// Waits for the first worker to open its device. Throws ErrorKind::device if it cannot, and
  /// ErrorKind::cancelled if `stop` comes first.
  Supervisor(const Settings& settings, const std::stop_token& stop);
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor() { close(); }

  /// `is_withdrawn` is asked now and then, and must not wait. If a withdrawn order outlasts the
  /// grace, and no other gets on meanwhile, the worker is replaced.
  Outcome run(Order order, const std::function<bool()>& is_withdrawn);
  /// Ends the worker, and with it every order, as if that were withdrawn.
  void close();

  struct Health {
    Vitals vitals;     ///< Its pixels count earlier workers' too.
    pid_t worker = 0;  ///< 0 while none is ready.
    std::int64_t deaths = 0;
    std::string problem;  ///< Why the last worker could not start, if it could not.
  };

  Health health() const;

 private:
  struct Flight {
    std::string id;
    bool is_upload = false;
    bool is_long = false;
    bool is_running = false;
    bool is_on_trial = false;
    Stopwatch since_start;
    std::optional<Stopwatch> since_withdrawn;
    Suspicion suspicion;
    std::optional<Outcome> outcome;

    bool needs_trial() const { return !outcome && suspicion.needs_trial(is_long); }
  };

  /// Null if no job needs a trial, or none can have one now.
  const Flight* next_on_trial() const;
  bool may_start(const Flight& flight) const;
  void advance(Flight& flight, Order& order, bool is_withdrawn, std::unique_lock<std::mutex>& lock);
  void tell_worker(const char* key, Message value, std::unique_lock<std::mutex>& lock);

  void keep_workers(const std::stop_token& stop);
  Death follow(const std::shared_ptr<WorkerProcess>& worker, const std::stop_token& stop);
  void hear(const Message& message, const std::shared_ptr<WorkerProcess>& worker);
  void mourn(const std::shared_ptr<Death>& death);

  const Settings& settings_;
  const int upload_places_;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<Flight> flights_;              ///< In order of arrival.
  std::shared_ptr<WorkerProcess> worker_;  ///< Null while none is ready.
  Health health_;
  std::int64_t earlier_pixels_ = 0;
  Stopwatch since_progress_;
  bool is_replacing_ = false;  ///< We have killed the worker, so no job is to blame.
  std::jthread keeper_;
};

}  // namespace millrace::server
