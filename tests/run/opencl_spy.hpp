#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace millrace::test {

/// Intercepts Millrace's calls of OpenCL while it lives. It counts buffers independently, as a
/// check on the ledger, and it can fail calls, which PoCL never does.
class OpenClSpy {
 public:
  struct Call {
    std::string_view name;
    std::int64_t number = 0;      ///< Counts the calls that can fail, from 0.
    std::int64_t live_bytes = 0;  ///< All buffers, including the one that this call would make.
  };

  struct Behaviour {
    bool as_gpu = false;  ///< Poses as a GPU behind a bus, so that the code for one runs.
    bool poison = false;  ///< New buffers are full of NaN rather than zeros.
    /// The status of a call that makes, fills, maps or copies a buffer, or launches a kernel. Any
    /// but 0 is returned in its place.
    std::function<int(const Call&)> status;
  };

  struct Counts {
    std::int64_t calls = 0;
    std::int64_t live_bytes = 0;
    std::int64_t peak_bytes = 0;
    std::int64_t largest_bytes = 0;
    std::int64_t downloaded_bytes = 0;
  };

  static constexpr int no_memory = -4;
  static constexpr int lost_queue = -36;

  explicit OpenClSpy(Behaviour behaviour);
  OpenClSpy(const OpenClSpy&) = delete;
  OpenClSpy& operator=(const OpenClSpy&) = delete;
  ~OpenClSpy();

  static Counts counts();
};

}  // namespace millrace::test
