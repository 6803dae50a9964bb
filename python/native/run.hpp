#pragma once

#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "millrace/millrace.hpp"
#include "python/native/channel.hpp"

namespace millrace::python {

enum class Phase { run, measure, merge };

/// One call of the engine, on another thread. That leaves Python's thread free to serve the
/// run's requests, to show its progress, and to handle signals.
class Run {
 public:
  /// The channels are closed when the run ends or is cancelled.
  Run(std::shared_ptr<Engine> engine, const Job& job, Phase phase,
      std::vector<std::shared_ptr<Channel>> channels);
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run();

  Progress progress() const;
  /// The warnings since the last call.
  std::vector<std::string> take_warnings();

  /// Cancels the run unless it has ended, waits for it, and returns its report. Thread-safe.
  const Report& stop();

 private:
  void execute(Phase phase);
  void close_channels();

  // These three own Python objects, so the run's thread must not be the one that releases them.
  std::shared_ptr<Engine> engine_;
  Job job_;
  std::vector<std::shared_ptr<Channel>> channels_;

  std::stop_source stop_;
  mutable std::mutex observing_;
  Progress progress_;
  std::vector<std::string> warnings_;
  Report report_;
  std::shared_future<void> has_ended_;
};

}  // namespace millrace::python
