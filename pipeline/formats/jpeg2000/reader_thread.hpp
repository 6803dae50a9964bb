#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>

namespace millrace::formats::jpeg2000 {

/// Runs all of one reader's work on one thread. OpenJPEG allocates its buffers anew for each tile,
/// and malloc keeps freed memory for the thread that used it. On the threads of a pool, a few
/// readers would thus come to hold a reader's memory for every thread.
class ReaderThread {
 public:
  /// Waits until `work` has run, and throws what it threw.
  void run(std::function<void()> work) {
    std::packaged_task<void()> task(std::move(work));
    std::future<void> done = task.get_future();
    {
      const std::scoped_lock lock(mutex_);
      next_ = std::move(task);
    }
    changed_.notify_one();
    done.get();
  }

 private:
  void serve(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [this] { return next_.valid(); })) {
      std::exchange(next_, {})();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::packaged_task<void()> next_;
  std::jthread thread_{[this](const std::stop_token& stop) { serve(stop); }};
};

}  // namespace millrace::formats::jpeg2000
