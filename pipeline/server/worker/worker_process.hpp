#pragma once

#include <sys/types.h>

#include <mutex>
#include <optional>
#include <string>

#include "server/worker/channel.hpp"

namespace millrace::server {

/// Why a worker ended.
struct Death {
  std::string cause;
  bool is_fault = false;      ///< It broke by itself, rather than being killed.
  bool is_explained = false;  ///< The job to blame is known.
};

/// A child that runs `millrace worker SOCKET`, and ends with this object. Thread-safe.
class WorkerProcess {
 public:
  WorkerProcess();
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess() { bury(); }

  Channel& channel() { return *channel_; }
  pid_t id() const { return id_; }

  void kill();
  /// Kills it if it lives, and waits until its memory is free.
  Death bury();

 private:
  std::optional<Channel> channel_;
  pid_t id_ = 0;
  std::mutex mutex_;
  std::optional<int> status_;  ///< Once there is one, the id may be another process's.
};

}  // namespace millrace::server
