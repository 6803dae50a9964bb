#include "device/buffer_pool.hpp"

#include <algorithm>
#include <deque>
#include <mutex>
#include <utility>

#include "device/borrower.hpp"

namespace millrace::device {

struct BufferPool::State {
  std::mutex mutex;
  std::deque<Borrower::Memory> memories;  ///< The oldest first.
  std::vector<cl::CommandQueue> queues;
  std::int64_t kept_bytes = 0;
  std::int64_t lent_bytes = 0;
  std::int64_t most_lent_bytes = 0;

  /// Fills in the buffer if there is one like it, and otherwise makes room for a new one.
  void lend(Borrower::Memory& wanted) {
    const std::scoped_lock lock(mutex);
    lent_bytes += wanted.bytes;
    most_lent_bytes = std::max(most_lent_bytes, lent_bytes);
    const auto like = std::ranges::find_if(memories, [&](const Borrower::Memory& kept) {
      return kept.flags == wanted.flags && kept.bytes == wanted.bytes;
    });
    if (like != memories.end()) {
      kept_bytes -= like->bytes;
      wanted = std::move(*like);
      wanted.is_new = false;
      memories.erase(like);
    }
    while (lent_bytes + kept_bytes > most_lent_bytes) {
      kept_bytes -= memories.front().bytes;
      memories.pop_front();
    }
  }
};

BufferPool::BufferPool() : state_(std::make_unique<State>()) {}

BufferPool::~BufferPool() = default;

void BufferPool::clear() {
  const std::scoped_lock lock(state_->mutex);
  state_->memories.clear();
  state_->queues.clear();
  state_->kept_bytes = 0;
  state_->most_lent_bytes = state_->lent_bytes;
}

std::int64_t BufferPool::kept_bytes() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->kept_bytes;
}

Borrower::~Borrower() {
  if (has_given_back_) {
    return;
  }
  {
    const std::scoped_lock lock(stock_.state_->mutex);
    for (const Memory& memory : std::exchange(memories_, {})) {
      stock_.state_->lent_bytes -= memory.bytes;
    }
  }
  stock_.clear();
}

Borrower::Memory Borrower::memory(cl_mem_flags flags, std::int64_t bytes) {
  Memory& memory = memories_.emplace_back(Memory{flags, bytes});
  stock_.state_->lend(memory);
  if (memory.is_new) {
    memory.buffer = cl::Buffer(context_.context, flags, bytes);
  }
  return memory;
}

cl::CommandQueue Borrower::queue() {
  std::unique_lock lock(stock_.state_->mutex);
  if (std::vector<cl::CommandQueue>& kept = stock_.state_->queues; !kept.empty()) {
    queues_.push_back(std::move(kept.front()));
    kept.erase(kept.begin());
  } else {
    lock.unlock();
    queues_.push_back(context_.new_queue());
  }
  return queues_.back();
}

void Borrower::give_back() {
  BufferPool::State& stock = *stock_.state_;
  const std::scoped_lock lock(stock.mutex);
  for (Memory& memory : std::exchange(memories_, {})) {
    stock.lent_bytes -= memory.bytes;
    stock.kept_bytes += memory.bytes;
    stock.memories.push_back(std::move(memory));
  }
  stock.queues.insert(stock.queues.end(), queues_.begin(), queues_.end());
  has_given_back_ = true;
}

}  // namespace millrace::device
