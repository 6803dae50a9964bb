#include "objects/workspace.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <thread>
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
  const std::int64_t room_bytes = std::max(preferred_bytes, least_bytes);
  const std::int64_t cache_bytes = std::min(need.cache_bytes, (room_bytes - least_bytes) / 2);
  const std::int64_t fitting =
      (room_bytes - need.shared_bytes - cache_bytes) / std::max<std::int64_t>(need.thread_bytes, 1);
  const std::int64_t count = std::clamp<std::int64_t>(std::min(fitting, need.tasks), 1, threads);
  return {static_cast<int>(count), cache_bytes,
          acquire(count * need.thread_bytes + need.shared_bytes + cache_bytes)};
}

void Workspace::on_each_thread(const Reservation& reservation,
                               const std::function<void(const std::stop_token&)>& work) const {
  std::stop_source ending;
  const std::stop_callback on_cancel(stop, [&] { ending.request_stop(); });
  std::exception_ptr first_error;
  std::once_flag has_failed;
  const auto guarded_work = [&] {
    try {
      work(ending.get_token());
    } catch (...) {
      std::call_once(has_failed, [&] { first_error = std::current_exception(); });
      ending.request_stop();
    }
  };
  std::vector<std::jthread> others;
  while (std::ssize(others) + 1 < reservation.threads) {
    others.emplace_back(guarded_work);
  }
  guarded_work();
  others.clear();
  if (first_error) {
    std::rethrow_exception(first_error);
  }
}

void Workspace::for_each(const Reservation& reservation, std::int64_t count,
                         const std::function<void(std::int64_t)>& task) const {
  std::atomic<std::int64_t> next = 0;
  on_each_thread(reservation, [&](const std::stop_token& ending) {
    for (std::int64_t index = next++; index < count; index = next++) {
      fail_if_cancelled(ending);
      task(index);
    }
  });
}

}  // namespace millrace::objects
