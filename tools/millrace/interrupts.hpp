#pragma once

#include <atomic>
#include <stop_token>
#include <thread>

namespace millrace::cli {

/// Turns SIGINT, SIGTERM and SIGHUP into a request to stop. A second one ends the process at once.
///
/// The signals are blocked and waited for, not handled, because PoCL's compiler installs handlers
/// of its own. Threads inherit the mask, so make this before any other thread starts. The mask
/// stays when it goes.
class Interrupts {
 public:
  Interrupts();
  Interrupts(const Interrupts&) = delete;
  Interrupts& operator=(const Interrupts&) = delete;
  ~Interrupts();

  std::stop_token stop_token() const { return stop_.get_token(); }
  /// The signal that asked to stop, or 0.
  int received() const { return received_; }

 private:
  void watch(bool ignore_hangup);

  std::stop_source stop_;
  std::atomic<int> received_ = 0;
  std::atomic<bool> closing_ = false;
  std::thread watcher_;
};

/// The exit status that shells give a process that a signal ended.
constexpr int signal_status(int signal) {
  return 128 + signal;
}

}  // namespace millrace::cli
