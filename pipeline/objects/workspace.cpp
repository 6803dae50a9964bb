#include "objects/workspace.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "core/error.hpp"
#include "core/geometry.hpp"
#include "core/units.hpp"

namespace millrace::objects {

Reservation Workspace::reserve(const MemoryNeed& need) const {
  const std::int64_t least_bytes = need.thread_bytes + need.shared_bytes;
  if (least_bytes > budget_bytes) {
    fail(ErrorKind::budget,
         "{} does not fit in {} of host memory; the least that would do is --host-memory {}MiB",
         need.user, format_bytes(budget_bytes), divide_up(least_bytes, mib));
  }
  const std::int64_t cache_bytes = std::min(need.cache_bytes, (budget_bytes - least_bytes) / 2);
  const std::int64_t fitting = (budget_bytes - need.shared_bytes - cache_bytes) /
                               std::max<std::int64_t>(need.thread_bytes, 1);
  const std::int64_t count = std::clamp<std::int64_t>(std::min(fitting, need.tasks), 1, threads);
  return {static_cast<int>(count), cache_bytes,
          acquire(count * need.thread_bytes + need.shared_bytes + cache_bytes)};
}

void Workspace::for_each(const Reservation& reservation, std::int64_t count,
                         const std::function<void(std::int64_t)>& task) const {
  std::atomic<std::int64_t> next = 0;
  const auto work = [&] {
    try {
      for (std::int64_t index = next++; index < count; index = next++) {
        fail_if_cancelled(stop);
        task(index);
      }
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> others;
  while (std::ssize(others) + 1 < std::min<std::int64_t>(reservation.threads, count)) {
    others.push_back(std::async(std::launch::async, work));
  }
  work();
  std::ranges::for_each(others, &std::future<void>::get);
}

}  // namespace millrace::objects
