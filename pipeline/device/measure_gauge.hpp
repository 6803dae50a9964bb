#pragma once

#include <cstddef>
#include <cstdint>

#include "device/context.hpp"
#include "device/device.hpp"
#include "device/measure.hpp"

namespace millrace::device {

/// Times copies and a kernel on one device. Its calls throw a OutOfDeviceMemory if memory runs out.
class Gauge {
 public:
  /// Every size is a multiple of this, which holds whole work-groups.
  static constexpr std::int64_t grain_bytes = 4096;
  /// The most buffers that rates() holds at once.
  static constexpr std::int64_t rate_buffers = 4;

  explicit Gauge(Device& device);

  Rates rates(std::int64_t buffer_bytes);
  /// Every byte is written, since a driver may reserve nothing until then.
  cl::Buffer touched_buffer(std::int64_t bytes) const;
  /// Bytes read plus written, a second.
  double kernel_rate(const cl::Buffer& from, const cl::Buffer& to, std::int64_t bytes);

 private:
  Rates copy_rates(const cl::Buffer& to, const cl::Buffer& from, std::int64_t bytes) const;

  const Context& context_;
  cl::CommandQueue queue_;
  cl::Kernel kernel_;
  std::size_t group_items_ = 1;
};

}  // namespace millrace::device
