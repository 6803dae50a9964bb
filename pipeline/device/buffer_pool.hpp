#pragma once

#include <cstdint>
#include <memory>

namespace millrace::device {

/// A device's buffers and queues that passes have finished with, kept for the next, since a driver
/// makes and frees them slowly and one at a time. Those kept and those in use never hold more
/// memory than was once in use at one moment, so keeping them breaks no budget. Thread-safe.
class BufferPool {
 public:
  BufferPool();
  BufferPool(const BufferPool&) = delete;
  BufferPool& operator=(const BufferPool&) = delete;
  ~BufferPool();

  /// Frees all that is not in use.
  void clear();
  std::int64_t kept_bytes() const;

 private:
  friend class Borrower;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace millrace::device
