#pragma once

#include <sys/types.h>

#include <mutex>
#include <optional>
#include <string>

#include "server/worker/protocol.hpp"

namespace millrace::server {

/// Why a worker ended.
struct WorkerExit {
  std::string cause;
  bool is_crash = false;       ///< The worker failed by itself, and was not killed from outside.
  bool is_attributed = false;  ///< The job that caused the exit is known.
};

/// A child process that runs `millrace worker SOCKET`. The destructor kills it. Thread-safe.
class WorkerProcess {
 public:
  WorkerProcess();
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess() { reap(); }

  Channel& channel() { return *channel_; }
  pid_t id() const { return id_; }

  void kill();
  /// Kills the process if it is alive, and waits until it has exited and freed its memory.
  WorkerExit reap();

 private:
  std::optional<Channel> channel_;
  pid_t id_ = 0;
  std::mutex mutex_;
  std::optional<int> status_;  ///< From waitpid. Once it is set, id_ may have been reused.
};

}  // namespace millrace::server
