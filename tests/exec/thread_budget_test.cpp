#include "batch/thread_budget.hpp"

#include <atomic>
#include <thread>
#include <vector>

#include "tests/support/catch.hpp"

namespace millrace::batch {

TEST_CASE("an item gets the threads that it can use, and the last items get the spare ones") {
  ThreadBudget for_many(8, 20);
  CHECK(for_many.acquire(1).threads() == 1);
  CHECK(for_many.acquire(4).threads() == 4);
  CHECK(for_many.acquire(99).threads() == 8);

  ThreadBudget for_two(8, 2);
  const ThreadBudget::Share first = for_two.acquire(1);
  CHECK(first.threads() == 4);
  CHECK(for_two.acquire(1).threads() == 4);
}

TEST_CASE("where only two items fit in memory, two get all the threads") {
  ThreadBudget budget(8, 20);
  budget.acquire(1).note_memory({.device_budget_bytes = 100,
                                 .device_peak_bytes = 40,
                                 .host_budget_bytes = 100,
                                 .host_peak_bytes = 1});
  CHECK(budget.acquire(1).threads() == 4);
}

TEST_CASE("items that run side by side never hold more threads than there are") {
  ThreadBudget budget(5, 400);
  std::atomic<int> held = 0;
  std::atomic<bool> has_exceeded = false;
  std::vector<std::jthread> workers;
  for (int wanted = 1; wanted <= 4; ++wanted) {
    workers.emplace_back([&, wanted] {
      for (int item = 0; item < 100; ++item) {
        const ThreadBudget::Share share = budget.acquire(wanted);
        if (held.fetch_add(share.threads()) + share.threads() > 5) {
          has_exceeded = true;
        }
        std::this_thread::yield();
        held -= share.threads();
      }
    });
  }
  workers.clear();
  CHECK_FALSE(has_exceeded);
}

}  // namespace millrace::batch
