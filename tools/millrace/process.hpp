// The command's process: its start and exit, its signals, and its messages on standard error.
#pragma once

#include <atomic>
#include <optional>
#include <stop_token>
#include <string_view>
#include <thread>

#include "millrace/error.hpp"

namespace millrace::cli {

/// If an OpenCL driver needs newer libraries than this process has loaded, as Intel's does, this
/// restarts the program with those preloaded. Call this first in main().
void restart_for_drivers(char** argv);

/// Sets the environment variables that tune OpenCL drivers for one short process, unless the user
/// has set them. Call this before any thread starts.
void set_driver_defaults();

/// Unsets OPJ_NUM_THREADS, for which OpenJPEG would start threads with every tile, only for the
/// reader to end them unused. Call this before any thread starts.
void unset_codec_threads();

/// Raises the soft limit on open files, whose usual value would hold back a batch on many cores.
void raise_descriptor_limit();

/// Ends the process without closing the device or unloading its driver, which the system does
/// faster. Every file must already be complete.
[[noreturn]] void exit_immediately(int status);

/// Turns SIGINT, SIGTERM and SIGHUP into a request to stop. A second one ends the process at once.
///
/// The signals are blocked and waited for, not handled, because PoCL's compiler installs handlers
/// of its own. Threads inherit the mask, so construct this before any other thread starts. The
/// destructor leaves the signals blocked.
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

/// Ignores write errors, so that a run continues even if standard error is closed.
void print_to_stderr(std::string_view text);

void show_warning(std::string_view message);

/// Prints an error, and returns the exit status for it.
int show_failure(const Error& error);

/// Prints an error, and returns the exit status: that of the signal, if one has stopped the work.
int show_failure(const Error& error, const std::optional<Interrupts>& interrupts);

}  // namespace millrace::cli
