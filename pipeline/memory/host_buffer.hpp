#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "memory/governor.hpp"

namespace millrace::memory {

/// Ordinary memory, not yet written, with its lease.
template <typename Value = std::byte>
class HostBuffer {
 public:
  HostBuffer(const Grant& grant, std::int64_t bytes, const std::string& owner)
      : lease_(grant.lease(Pool::host, bytes, owner)),
        count_(bytes / sizeof(Value)),
        values_(std::make_unique_for_overwrite<Array>(count_)) {}

  std::span<Value> values() const { return {values_.get(), count_}; }

 private:
  using Array = Value[];  // NOLINT(modernize-avoid-c-arrays): a vector would write every page.

  Lease lease_;
  std::size_t count_;
  std::unique_ptr<Array> values_;
};

}  // namespace millrace::memory
