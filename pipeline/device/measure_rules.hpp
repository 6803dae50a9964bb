#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "device/measure.hpp"

// The judgements of a measurement, which touch no device.
namespace millrace::device {

inline bool shares_host_memory(const Info& info) {
  return info.unified_memory || info.type == "cpu";
}

/// The most memory to ask for. A device that shares the host's may abort rather than refuse.
std::int64_t safe_bound_bytes(const Info& info, std::int64_t host_free_bytes);

/// What was seen when one more buffer was taken and used.
struct Touch {
  std::int64_t bytes = 0;
  double bytes_per_s = 0;            ///< Of a kernel that read and wrote it.
  std::int64_t host_lost_bytes = 0;  ///< By how much the host's free memory fell meanwhile.
};

/// If the last buffers went to the host, or drove others there, the bytes that came before them.
std::optional<std::int64_t> bytes_before_spill(std::span<const Touch> touches, const Rates& rates);

}  // namespace millrace::device
