#include "process.hpp"

#include <fmt/format.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>
#include <thread>

#include "device/discovery.hpp"
#include "memory/machine.hpp"

namespace millrace::cli {
namespace {

/// `timeout` signals its child and then its whole group. Signals this close count as one.
constexpr std::chrono::milliseconds duplicate_signal_window{100};

sigset_t signal_set(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) {
    sigaddset(&set, signal);
  }
  return set;
}

bool started_under_nohup() {
  struct sigaction action{};
  sigaction(SIGHUP, nullptr, &action);
  return action.sa_handler == SIG_IGN;
}

}  // namespace

void restart_for_drivers(char** argv) {
  // `submit` uses no device, and Slurm would pass its environment on to other machines.
  if (argv[1] == nullptr || std::string_view(argv[1]) == "submit") {
    return;
  }
  const char* variable = secure_getenv("LD_PRELOAD");
  const std::string before = variable == nullptr ? "" : variable;
  std::string preloads = before;
  for (const std::filesystem::path& library : device::libraries_to_preload()) {
    // A library that is already listed has failed to load, and would fail again.
    if (before.find(library.native()) == std::string::npos) {
      preloads += (preloads.empty() ? "" : ":") + library.native();
    }
  }
  if (preloads != before) {
    setenv("LD_PRELOAD", preloads.c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
    // If this fails, the driver is named among those that cannot be loaded.
    execv(std::filesystem::read_symlink("/proc/self/exe").c_str(), argv);
  }
}

void set_driver_defaults() {
  // NVIDIA's driver sets up and tears down eight channels for kernels, and we use one queue.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 0);  // NOLINT(concurrency-mt-unsafe)
  // PoCL would compile each kernel again for each work-group, though we vectorise by hand.
  setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", 0);  // NOLINT(concurrency-mt-unsafe)
  // PoCL would start a thread for each core of the machine, whatever the quota.
  const auto cores = static_cast<int>(std::thread::hardware_concurrency());
  if (const int granted = memory::usable_cores(); granted < cores) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe)
    setenv("POCL_MAX_PTHREAD_COUNT", std::to_string(granted).c_str(), 0);
  }
}

void unset_codec_threads() {
  unsetenv("OPJ_NUM_THREADS");  // NOLINT(concurrency-mt-unsafe)
}

void raise_descriptor_limit() {
  constexpr rlim_t wanted = 65'536;
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < wanted) {
    limit.rlim_cur = std::min(limit.rlim_max, wanted);
    setrlimit(RLIMIT_NOFILE, &limit);
  }
}

void exit_immediately(int status) {
  static_cast<void>(std::fflush(nullptr));
  std::_Exit(status);
}

Interrupts::Interrupts() {
  // With SIGXFSZ and SIGPIPE blocked, the write that would raise them fails instead.
  const sigset_t blocked = signal_set({SIGINT, SIGTERM, SIGHUP, SIGXFSZ, SIGPIPE});
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
  watcher_ = std::thread(&Interrupts::watch, this, started_under_nohup());
}

Interrupts::~Interrupts() {
  closing_ = true;
  pthread_kill(watcher_.native_handle(), SIGINT);
  watcher_.join();
}

void Interrupts::watch(bool ignore_hangup) {
  const sigset_t awaited = signal_set({SIGINT, SIGTERM, SIGHUP});
  std::chrono::steady_clock::time_point first_time;
  for (int signal = 0; sigwait(&awaited, &signal) == 0 && !closing_;) {
    if (signal == SIGHUP && ignore_hangup) {
      continue;
    }
    const auto now = std::chrono::steady_clock::now();
    if (received_ == 0) {
      first_time = now;
      received_ = signal;
      stop_.request_stop();
    } else if (now - first_time > duplicate_signal_window) {
      std::_Exit(signal_status(signal));
    }
  }
}

void print_to_stderr(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stderr);
}

void show_warning(std::string_view message) {
  print_to_stderr(fmt::format("millrace: warning: {}\n", message));
}

int show_failure(const Error& error) {
  print_to_stderr(fmt::format("millrace: error: {}\n", error.what()));
  return error.kind() == ErrorKind::job || error.kind() == ErrorKind::kernel ? 2 : 1;
}

int show_failure(const Error& error, const std::optional<Interrupts>& interrupts) {
  const int status = show_failure(error);
  return interrupts && interrupts->received() != 0 ? signal_status(interrupts->received()) : status;
}

}  // namespace millrace::cli
