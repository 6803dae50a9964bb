#include "server/worker/worker.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sys/prctl.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>

#include "core/stopwatch.hpp"
#include "device/device.hpp"
#include "server/system.hpp"
#include "server/worker/child_compiler.hpp"
#include "server/worker/job_executor.hpp"
#include "server/worker/protocol.hpp"

namespace millrace::server {
namespace {

/// PoCL holds a process-wide lock while it compiles, and every launch needs that lock, so compiling
/// in the worker would stall all other jobs. A GPU's driver does not block launches, and a second
/// process would take much of the card's memory.
std::string compile_for_cpu(const device::Info& info, const codegen::Code::Program& source,
                            const std::stop_token& stop) {
  return info.type == "cpu" ? compile_in_child(info, source, stop) : "";
}

[[noreturn]] void exit_with_error(Channel& channel, const Error& error) {
  channel.send("fatal", error.what());
  std::_Exit(EXIT_FAILURE);
}

/// Runs each assignment on a thread of its own, and reports its status to the server.
class Worker {
 public:
  Worker(Channel& channel, const Settings& settings)
      : channel_(channel), idle_s_(settings.idle_s), executor_(settings, compile_for_cpu) {}

  [[noreturn]] void serve() {
    start_thread([this] { monitor(); });
    while (const std::optional<Message> message = channel_.receive()) {
      const std::scoped_lock lock(mutex_);
      if (message->contains("run")) {
        begin(message->front());
      } else if (const auto task = tasks_.find(message->front()); task != tasks_.end()) {
        task->second.stop.request_stop();
      }
    }
    // Outputs appear whole or not at all, so there is nothing to clean up.
    std::_Exit(EXIT_SUCCESS);
  }

 private:
  struct Task {
    std::stop_source stop;
    Progress progress;
  };

  /// This object is never destroyed, so its threads need no joining.
  template <typename Work>
  void start_thread(Work work) {
    std::thread([this, work = std::move(work)] {
      try {
        work();
      } catch (...) {
        exit_with_error(channel_, current_error());
      }
    }).detach();
  }

  void begin(Assignment assignment) {
    Task& task = tasks_[assignment.id];
    start_thread(
        [this, &task, assignment = std::move(assignment), other_jobs = std::ssize(tasks_) - 1] {
          const Observer observer{
              .on_progress = [&](const Progress& now) { record_progress(task, now); },
              .stop = task.stop.get_token()};
          const Outcome outcome = executor_.execute(assignment, other_jobs, observer);
          end(assignment.id);
          channel_.send("outcome", std::pair(assignment.id, outcome));
        });
  }

  void record_progress(Task& task, const Progress& now) {
    const std::scoped_lock lock(mutex_);
    done_pixels_ += now.done_pixels - std::exchange(task.progress, now).done_pixels;
  }

  void end(const std::string& id) {
    const std::scoped_lock lock(mutex_);
    tasks_.erase(id);
    since_work_.emplace();
  }

  /// Sends the status whenever it changes, and frees memory when the worker becomes idle.
  void monitor() {
    for (WorkerStatus sent;; std::this_thread::sleep_for(std::chrono::milliseconds(200))) {
      if (has_become_idle()) {
        // Jobs have carried on without the failed device, but only a new process can reopen it.
        if (!executor_.is_responsive()) {
          fail(ErrorKind::device, "a fault has spoiled one of the devices");
        }
        executor_.free_buffers();
        malloc_trim(0);
      }
      if (WorkerStatus now = status(); now != sent) {
        sent = std::move(now);
        channel_.send("status", sent);
      }
    }
  }

  /// Returns true once for each idle period, when it has lasted Settings::idle_s.
  bool has_become_idle() {
    const std::scoped_lock lock(mutex_);
    const bool is_idle = tasks_.empty() && since_work_ && since_work_->seconds() >= idle_s_;
    if (is_idle) {
      since_work_.reset();
    }
    return is_idle;
  }

  WorkerStatus status() {
    WorkerStatus now = executor_.status();
    const std::scoped_lock lock(mutex_);
    now.done_pixels = done_pixels_;
    for (const auto& [id, task] : tasks_) {
      now.progress[id] = static_cast<double>(task.progress.done_pixels) /
                         static_cast<double>(std::max<std::int64_t>(task.progress.total_pixels, 1));
    }
    return now;
  }

  Channel& channel_;
  double idle_s_;
  JobExecutor executor_;
  std::mutex mutex_;
  std::map<std::string, Task> tasks_;
  std::int64_t done_pixels_ = 0;
  std::optional<Stopwatch> since_work_;
};

}  // namespace

void run_worker(int socket) {
  prctl(PR_SET_NAME, "millrace-worker");
  // A driver's linker must not keep the socket open after this process has died.
  fcntl(socket, F_SETFD, FD_CLOEXEC);
  Channel channel(storage::File(socket, "the server"));
  std::optional<Worker> worker;
  try {
    const Message first = channel.receive().value();
    if (first.contains("compile")) {
      compile_for_parent(channel, first.front());
    }
    const Settings settings = first.at("settings");
    // A killed server's worker may not yet have given up its memory.
    const storage::File lock = lock_file(settings.state / "worker.lock", LockWait::yes);
    worker.emplace(channel, settings).serve();
  } catch (...) {
    exit_with_error(channel, current_error());
  }
}

}  // namespace millrace::server
