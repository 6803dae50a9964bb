#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "device/opencl.hpp"

namespace millrace::device {

/// Keeps launches from several queues out of a fault in PoCL. Thread-safe.
///
/// PoCL loads a kernel again when its grid is wider than before, and counts the launches that use
/// each copy. When a launch ends, PoCL decrements the count of the newest copy, and aborts the
/// process if that count is 0. So a launch whose grid may be the widest yet must overlap no other
/// launch of its kernel.
class LaunchOrder {
 public:
  /// Works like Kernel::enqueue().
  cl::Event enqueue(const cl::CommandQueue& queue, const Kernel& kernel, Size items,
                    std::vector<cl::Event> after);

 private:
  // NOLINTNEXTLINE(bugprone-exception-escape): OpenCL's wrappers throw only if a release fails.
  struct Launch {
    cl_program program = nullptr;
    std::string name;
    Size group;
    std::int64_t longest_side = 0;
    bool runs_alone = false;
    cl::Event event;
  };

  std::mutex mutex_;
  std::vector<Launch> unfinished_;
};

}  // namespace millrace::device
