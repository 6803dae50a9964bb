#include "server/worker/worker.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sys/prctl.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "core/stopwatch.hpp"
#include "server/lock_file.hpp"
#include "server/worker/channel.hpp"
#include "server/worker/compiler_process.hpp"
#include "server/worker/workshop.hpp"

namespace millrace::server {
namespace {

[[noreturn]] void give_up(Channel& channel, const Error& error) {
  channel.send("last_words", error.what());
  std::_Exit(EXIT_FAILURE);
}

/// Gives each order a thread, and keeps the server informed.
class Worker {
 public:
  Worker(Channel& channel, const Settings& settings)
      : channel_(channel), idle_s_(settings.idle_s), workshop_(settings) {}

  [[noreturn]] void serve() {
    start_thread([this] { keep_watch(); });
    while (const std::optional<Message> message = channel_.receive()) {
      const std::scoped_lock lock(mutex_);
      if (message->contains("order")) {
        begin(message->front());
      } else if (const auto task = tasks_.find(message->front()); task != tasks_.end()) {
        task->second.stop.request_stop();
      }
    }
    // Outputs appear whole or not at all, so nothing needs winding up.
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
        give_up(channel_, current_error());
      }
    }).detach();
  }

  void begin(Order order) {
    Task& task = tasks_[order.id];
    start_thread([this, &task, order = std::move(order), others = std::ssize(tasks_) - 1] {
      const Observer observer{.on_progress = [&](const Progress& now) { note_progress(task, now); },
                              .stop = task.stop.get_token()};
      const Outcome outcome = workshop_.carry_out(order, others, observer);
      end(order.id);
      channel_.send("outcome", std::pair(order.id, outcome));
    });
  }

  void note_progress(Task& task, const Progress& now) {
    const std::scoped_lock lock(mutex_);
    done_pixels_ += now.done_pixels - std::exchange(task.progress, now).done_pixels;
  }

  void end(const std::string& id) {
    const std::scoped_lock lock(mutex_);
    tasks_.erase(id);
    since_work_.emplace();
  }

  void keep_watch() {
    for (Vitals told;; std::this_thread::sleep_for(std::chrono::milliseconds(200))) {
      if (has_fallen_idle()) {
        // The other devices have done its work meanwhile, and only a new process may get it back.
        if (!workshop_.is_sound()) {
          fail(ErrorKind::device, "a fault has spoiled one of the devices");
        }
        workshop_.free_buffers();
        malloc_trim(0);
      }
      if (Vitals now = vitals(); now != told) {
        told = std::move(now);
        channel_.send("vitals", told);
      }
    }
  }

  /// True once for each rest.
  bool has_fallen_idle() {
    const std::scoped_lock lock(mutex_);
    const bool is_idle = tasks_.empty() && since_work_ && since_work_->seconds() >= idle_s_;
    if (is_idle) {
      since_work_.reset();
    }
    return is_idle;
  }

  Vitals vitals() {
    Vitals now = workshop_.vitals();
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
  Workshop workshop_;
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
    const LockFile lock(settings.state / "worker.lock", LockFile::Waiting::yes);
    worker.emplace(channel, settings).serve();
  } catch (...) {
    give_up(channel, current_error());
  }
}

}  // namespace millrace::server
