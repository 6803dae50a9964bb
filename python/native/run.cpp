#include "python/native/run.hpp"

#include <condition_variable>
#include <deque>
#include <thread>
#include <utility>

namespace millrace::python {
namespace {

/// Starts each task at once, on an idle thread or else a new one. A thread that is new to oneTBB
/// and to the driver would take a third of a small run's time to start and to end.
class ThreadPool {
 public:
  /// The pool and its threads last as long as the process.
  static ThreadPool& instance() {
    static auto* const pool = new ThreadPool;
    return *pool;
  }

  std::future<void> start(std::packaged_task<void()> task) {
    const std::scoped_lock lock(mutex_);
    if (idle_threads_ <= tasks_.size()) {
      std::thread(&ThreadPool::work, this).detach();
      ++idle_threads_;
    }
    changed_.notify_one();
    return tasks_.emplace_back(std::move(task)).get_future();
  }

 private:
  [[noreturn]] void work() {
    for (std::unique_lock lock(mutex_);; ++idle_threads_) {
      changed_.wait(lock, [&] { return !tasks_.empty(); });
      --idle_threads_;
      std::packaged_task<void()> task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::packaged_task<void()>> tasks_;
  std::size_t idle_threads_ = 0;
};

}  // namespace

Run::Run(std::shared_ptr<Engine> engine, const Job& job, Phase phase,
         std::vector<std::shared_ptr<Channel>> channels)
    : engine_(std::move(engine)),
      job_(job),
      channels_(std::move(channels)),
      has_ended_(ThreadPool::instance().start(
          std::packaged_task<void()>([this, phase] { execute(phase); }))) {}

Run::~Run() {
  stop();
}

void Run::execute(Phase phase) {
  const Observer observer{.on_warning =
                              [this](const std::string& message) {
                                const std::scoped_lock lock(observing_);
                                warnings_.push_back(message);
                              },
                          .on_progress =
                              [this](const Progress& now) {
                                const std::scoped_lock lock(observing_);
                                progress_ = now;
                              },
                          .stop = stop_.get_token()};
  if (phase == Phase::measure) {
    report_ = engine_->measure(job_, observer);
  } else {
    report_ = phase == Phase::merge ? engine_->merge(job_, observer) : engine_->run(job_, observer);
  }
  close_channels();
}

Progress Run::progress() const {
  const std::scoped_lock lock(observing_);
  return progress_;
}

std::vector<std::string> Run::take_warnings() {
  const std::scoped_lock lock(observing_);
  return std::exchange(warnings_, {});
}

void Run::close_channels() {
  for (const std::shared_ptr<Channel>& channel : channels_) {
    channel->close();
  }
}

const Report& Run::stop() {
  stop_.request_stop();
  close_channels();
  has_ended_.wait();
  return report_;
}

}  // namespace millrace::python
