#include "interrupts.hpp"

#include <pthread.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <initializer_list>

namespace millrace::cli {
namespace {

/// `timeout` signals its child and then its whole group. That is one request, not two.
constexpr std::chrono::milliseconds same_request{100};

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
    } else if (now - first_time > same_request) {
      std::_Exit(signal_status(signal));
    }
  }
}

}  // namespace millrace::cli
