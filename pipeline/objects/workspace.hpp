#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>

namespace millrace::objects {

/// The host memory that one step asks for.
struct MemoryNeed {
  std::int64_t thread_bytes = 0;  ///< What each thread holds.
  std::int64_t tasks = 1;         ///< More threads than this would idle.
  std::int64_t shared_bytes = 0;  ///< What the step holds however many threads it has.
  /// What the step could use beyond that, to keep data out of files.
  std::int64_t cache_bytes = 0;
  std::string user = "this step";  ///< For the error if the budget is too small.
};

/// Memory and threads that are held until this object is destroyed.
struct Reservation {
  int threads = 1;
  std::int64_t cache_bytes = 0;
  std::shared_ptr<void> grant;
};

/// The resources of a step that runs on the host while no pass does.
struct Workspace {
  std::filesystem::path folder;  ///< Where temporary files go.
  std::int64_t budget_bytes = 0;
  /// A step exceeds this part of the budget only as far as it must, so that other jobs can run.
  std::int64_t preferred_bytes = 0;
  int threads = 1;
  std::stop_token stop;
  /// Waits until the governor grants these bytes, and returns a handle that holds them.
  std::function<std::shared_ptr<void>(std::int64_t bytes)> acquire;

  /// Throws ErrorKind::budget, with the budget that would do, unless one thread fits. To avoid
  /// deadlock, hold one reservation at a time.
  Reservation reserve(const MemoryNeed& need) const;

  /// Calls `work` once on each of the reservation's threads, and throws the first exception. The
  /// token tells the threads to stop once one has failed, or the run is cancelled.
  void on_each_thread(const Reservation& reservation,
                      const std::function<void(const std::stop_token&)>& work) const;

  /// Calls `task` with each index below `count`, on the reservation's threads. The first exception
  /// ends the loop, and so does a request to stop.
  void for_each(const Reservation& reservation, std::int64_t count,
                const std::function<void(std::int64_t index)>& task) const;
};

}  // namespace millrace::objects
