#pragma once

#include <cstdint>
#include <vector>

#include "device/buffer_pool.hpp"
#include "device/context.hpp"

namespace millrace::device {

/// Gets one pass its buffers and queues, from a stock where it can. It must outlive their use.
class Borrower {
 public:
  // NOLINTNEXTLINE(bugprone-exception-escape): OpenCL's wrappers throw only if a release fails.
  struct Memory {
    cl_mem_flags flags = 0;
    std::int64_t bytes = 0;
    cl::Buffer buffer;
    bool is_new = true;
  };

  Borrower(BufferPool& stock, const Context& context) : stock_(stock), context_(context) {}
  Borrower(const Borrower&) = delete;
  Borrower& operator=(const Borrower&) = delete;
  /// Unless give_back() came first, the driver may have refused memory, so this clears the stock.
  ~Borrower();

  Memory memory(cl_mem_flags flags, std::int64_t bytes);
  cl::CommandQueue queue();
  /// For a pass that has ended well, once its queues are drained and its buffers unmapped.
  void give_back();

 private:
  BufferPool& stock_;
  const Context& context_;
  std::vector<Memory> memories_;
  std::vector<cl::CommandQueue> queues_;
  bool has_given_back_ = false;
};

}  // namespace millrace::device
