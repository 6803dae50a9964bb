#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>

#include "job/job.hpp"
#include "run/budgets.hpp"

namespace millrace::run {

/// How many threads an item can keep busy, by its inputs' headers. At least 1.
int useful_threads(const job::Job& job, const Sharing& engine);

/// Shares a batch's threads between its items. Thread-safe.
class Crew {
 public:
  Crew(int threads, std::size_t items) : threads_(threads), free_(threads), unserved_(items) {}

  /// Waits, in order of arrival, until the wanted threads are free. It gives more than that if no
  /// other item could use them.
  int hire(int wanted);
  /// `memory` is what the item took. It tells how many such items fit in the budgets at once.
  void release(int threads, const Report::Memory& memory);
  /// For an item that needs no thread.
  void excuse();

 private:
  const int threads_;
  std::mutex mutex_;
  std::condition_variable changed_;
  int free_;
  std::size_t unserved_;
  int least_share_ = 1;
  std::uint64_t arrivals_ = 0;
  std::uint64_t served_ = 0;
};

}  // namespace millrace::run
