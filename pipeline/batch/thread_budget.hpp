#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

#include "formats/driver.hpp"
#include "job/job.hpp"
#include "millrace/report.hpp"
#include "plan/budgets.hpp"

namespace millrace::batch {

/// Estimates from its inputs' headers how many threads an item can keep busy. It is at least 1.
int useful_threads(const job::Job& job, const plan::EngineCaps& caps,
                   const formats::DriverTable& drivers);

/// Divides a batch's threads among its items. Thread-safe.
class ThreadBudget {
 public:
  /// One item's threads, which go back to the budget when it is destroyed.
  class Share {
   public:
    Share(ThreadBudget& budget, int threads) : budget_(budget), threads_(threads) {}
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() { budget_.release(threads_, memory_); }

    int threads() const { return threads_; }
    /// What the item took tells how many such items fit in the memory budgets at once.
    void note_memory(const Report::Memory& memory) { memory_ = memory; }

   private:
    ThreadBudget& budget_;
    int threads_;
    Report::Memory memory_;
  };

  ThreadBudget(int threads, std::size_t items)
      : threads_(threads), free_(threads), unserved_(items) {}

  /// Waits, in order of arrival, until the wanted threads are free. It gives more than that if no
  /// other item could use them.
  Share acquire(int wanted);

  /// Records that an item needs no thread.
  void skip();

 private:
  void release(int threads, const Report::Memory& memory);

  const int threads_;
  std::mutex mutex_;
  std::condition_variable changed_;
  int free_;
  std::size_t unserved_;
  int least_share_ = 1;
  std::uint64_t arrivals_ = 0;
  std::uint64_t served_ = 0;
};

}  // namespace millrace::batch
