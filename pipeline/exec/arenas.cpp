#include "exec/arenas.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>

#include <map>
#include <memory>
#include <mutex>
#include <utility>

namespace millrace::exec {
namespace {

/// The arenas that no run is using. oneTBB frees an arena only once a worker has found it empty. On
/// busy cores the workers fall behind, so a new arena for each short run would pile them up.
class ArenaPool {
 public:
  std::unique_ptr<tbb::task_arena> acquire(int threads) {
    const std::scoped_lock lock(mutex_);
    allow_threads(threads);
    auto idle = idle_.extract(threads);
    return idle ? std::move(idle.mapped()) : std::make_unique<tbb::task_arena>(threads);
  }

  void release(int threads, std::unique_ptr<tbb::task_arena> arena) {
    const std::scoped_lock lock(mutex_);
    idle_.emplace(threads, std::move(arena));
  }

 private:
  /// Lets oneTBB have more threads than cores. The limit only ever rises, because oneTBB obeys the
  /// lowest of the limits that exist, and prints a warning for a run that asks for more.
  void allow_threads(int threads) {
    if (threads > allowed_threads_) {
      allowed_threads_ = threads;
      limit_ = std::make_unique<tbb::global_control>(tbb::global_control::max_allowed_parallelism,
                                                     threads);
    }
  }

  std::mutex mutex_;
  int allowed_threads_ = tbb::info::default_concurrency();
  std::unique_ptr<tbb::global_control> limit_;
  std::multimap<int, std::unique_ptr<tbb::task_arena>> idle_;
};

}  // namespace

void run_in_arena(int threads, const std::function<void()>& work) {
  // The pool is never destroyed, since other threads may be running when the process exits.
  static auto* const pool = new ArenaPool;
  std::unique_ptr<tbb::task_arena> arena = pool->acquire(threads);
  arena->execute(work);
  pool->release(threads, std::move(arena));
}

}  // namespace millrace::exec
