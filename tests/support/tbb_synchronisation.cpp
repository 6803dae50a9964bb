// Shows ThreadSanitizer the synchronisation that happens inside oneTBB's library.
//
// The flow graph and the parallel loops are templates, so they are instrumented with our code. The
// scheduler is in libtbb, which is not instrumented, so every task that changes threads would be
// reported as a race. The linker prefers the functions below to the library's. Each adds only the
// ordering that oneTBB guarantees, so a race between tasks is still found. They follow oneTBB
// 2021.8.

#include <dlfcn.h>
#include <oneapi/tbb/cache_aligned_allocator.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <atomic>
#include <new>

namespace {

namespace d1 = tbb::detail::d1;

constexpr std::align_val_t cache_line{128};

/// Runs a task, ordered after everything that its creator did before handing it to the scheduler.
class OrderedTask final : public d1::task {
 public:
  /// The wrapper deletes itself when the scheduler runs or cancels it.
  static d1::task& around(d1::task& inner) {
    auto* wrapper = new OrderedTask;
    wrapper->inner_.store(&inner, std::memory_order_release);
    return *wrapper;
  }

  d1::task* execute(d1::execution_data& data) override { return unwrap()->execute(data); }
  d1::task* cancel(d1::execution_data& data) override { return unwrap()->cancel(data); }

 private:
  d1::task* unwrap() {
    d1::task* inner = inner_.load(std::memory_order_acquire);
    delete this;
    return inner;
  }

  std::atomic<d1::task*> inner_;
};

/// Orders the caller after the tasks that it has waited for. Each task decremented the context's
/// counter in instrumented code, and adding zero reads that counter in instrumented code too.
void acquire_finished_tasks(d1::wait_context& tasks) {
  tasks.reserve(0);
}

template <typename... Arguments>
void call_library(const char* symbol, Arguments... arguments) {
  reinterpret_cast<void (*)(Arguments...)>(dlsym(RTLD_NEXT, symbol))(arguments...);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
namespace tbb::detail::r1 {

void spawn(d1::task& task, d1::task_group_context& group) {
  call_library("_ZN3tbb6detail2r15spawnERNS0_2d14taskERNS2_18task_group_contextE",
               &OrderedTask::around(task), &group);
}

void submit(d1::task& task, d1::task_group_context& group, arena* place,
            std::uintptr_t is_critical) {
  call_library("_ZN3tbb6detail2r16submitERNS0_2d14taskERNS2_18task_group_contextEPNS1_5arenaEm",
               &OrderedTask::around(task), &group, place, is_critical);
}

void wait(d1::wait_context& tasks, d1::task_group_context& group) {
  call_library("_ZN3tbb6detail2r14waitERNS0_2d112wait_contextERNS2_18task_group_contextE", &tasks,
               &group);
  acquire_finished_tasks(tasks);
}

void execute_and_wait(d1::task& task, d1::task_group_context& group, d1::wait_context& tasks,
                      d1::task_group_context& waiting_group) {
  call_library(
      "_ZN3tbb6detail2r116execute_and_waitERNS0_2d14taskERNS2_18task_group_contextERNS2_"
      "12wait_contextES6_",
      &task, &group, &tasks, &waiting_group);
  acquire_finished_tasks(tasks);
}

// oneTBB's own allocators pass freed memory to other threads unseen, so these use operator new.

void* cache_aligned_allocate(std::size_t bytes) {
  return operator new(bytes, cache_line);
}

void cache_aligned_deallocate(void* memory) {
  operator delete(memory, cache_line);
}

void* allocate(d1::small_object_pool*& pool, std::size_t bytes) {
  void* memory = cache_aligned_allocate(bytes);
  // The pool is only handed back to deallocate, but it must not be null.
  pool = static_cast<d1::small_object_pool*>(memory);
  return memory;
}

void* allocate(d1::small_object_pool*& pool, std::size_t bytes,
               const d1::execution_data& /*data*/) {
  return allocate(pool, bytes);
}

void deallocate(d1::small_object_pool& /*pool*/, void* memory, std::size_t /*bytes*/) {
  cache_aligned_deallocate(memory);
}

void deallocate(d1::small_object_pool& /*pool*/, void* memory, std::size_t /*bytes*/,
                const d1::execution_data& /*data*/) {
  cache_aligned_deallocate(memory);
}

}  // namespace tbb::detail::r1
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
