#include "batch/thread_budget.hpp"

#include <algorithm>
#include <memory>

#include "core/error.hpp"
#include "core/units.hpp"
#include "plan/bound_job.hpp"

namespace millrace::batch {

int useful_threads(const job::Job& job, const plan::EngineCaps& caps,
                   const formats::DriverTable& drivers) {
  constexpr std::int64_t bytes_per_thread = 32 * mib;
  // A serial codec keeps one thread busy, and what follows it about one more. But a file on one
  // thread wastes nothing, so only one that might hold up the end of the batch gets the second.
  constexpr std::int64_t long_serial_bytes = 256 * mib;
  constexpr std::int64_t most_threads = 1024;
  std::int64_t threads = 1;
  try {
    plan::BoundJob bound(job, caps, drivers);
    for (const auto& source : bound.open_inputs(0)) {
      const formats::Header& header = source->header();
      const std::int64_t bytes = header.info.size.area() * header.info.pixel_bytes();
      const std::int64_t serial_threads = bytes > long_serial_bytes ? 2 : 1;
      threads =
          std::max(threads, header.layout.sequential ? serial_threads : bytes / bytes_per_thread);
    }
  } catch (const Error&) {
    return 1;  // The item's run will report the error.
  }
  return static_cast<int>(std::min(threads, most_threads));
}

ThreadBudget::Share ThreadBudget::acquire(int wanted) {
  std::unique_lock lock(mutex_);
  const std::uint64_t turn = arrivals_++;
  const auto needed = [&] { return std::clamp(wanted, least_share_, threads_); };
  changed_.wait(lock, [&] { return served_ == turn && free_ >= needed(); });
  const int share = std::max(needed(), static_cast<int>(free_ / unserved_));
  free_ -= share;
  --unserved_;
  ++served_;
  changed_.notify_all();
  return {*this, share};
}

void ThreadBudget::release(int threads, const Report::Memory& memory) {
  const std::scoped_lock lock(mutex_);
  free_ += threads;
  if (memory.device_peak_bytes > 0 && memory.host_peak_bytes > 0) {
    // An item that waits for memory would keep its threads idle.
    const std::int64_t fitting = std::min(memory.device_budget_bytes / memory.device_peak_bytes,
                                          memory.host_budget_bytes / memory.host_peak_bytes);
    least_share_ = threads_ / static_cast<int>(std::clamp<std::int64_t>(fitting, 1, threads_));
  }
  changed_.notify_all();
}

void ThreadBudget::skip() {
  const std::scoped_lock lock(mutex_);
  --unserved_;
}

}  // namespace millrace::batch
