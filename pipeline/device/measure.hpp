#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "device/discovery.hpp"

// Measures a device's bandwidths and usable memory, for `millrace devices --measure`.
namespace millrace::device {

/// Bandwidths in bytes per second, each the best of a few tries.
struct Rates {
  double pinned_up = 0;
  double pinned_down = 0;
  double pinned_both = 0;  ///< The sum of an upload and a download that run at once.
  double ordinary_up = 0;  ///< "Ordinary" host memory is pageable.
  double ordinary_down = 0;
  double kernel = 0;  ///< Counts both the bytes read and the bytes written.
};

/// How much memory could be allocated and written on the device.
struct Capacity {
  /// Why allocating stopped. In a `spill`, the driver began to put buffers in the host's memory.
  enum class End { bound, out_of_memory, spill };

  std::int64_t bytes = 0;
  std::int64_t bound_bytes = 0;  ///< The most that would have been asked for.
  End end = End::bound;
};

struct Measurement {
  Rates rates;
  Capacity capacity;
};

/// Opens the device, and briefly allocates all of its free memory, up to `cap_bytes`.
Measurement measure(const Info& info, std::optional<std::int64_t> cap_bytes);

/// The most memory that measure() asks for. A device that shares the host's memory gets a low
/// bound, because its driver may abort the process instead of failing an allocation.
std::int64_t safe_bound_bytes(const Info& info, std::int64_t host_free_bytes);

/// What measure() observed when it allocated and used one more buffer.
struct BufferProbe {
  std::int64_t bytes = 0;
  double bytes_per_s = 0;            ///< The rate of a kernel that read and wrote the buffer.
  std::int64_t host_lost_bytes = 0;  ///< How far the host's free memory fell meanwhile.
};

/// If the last few buffers spilled to the host, or evicted others there, returns the bytes that had
/// been allocated before them.
std::optional<std::int64_t> bytes_before_spill(std::span<const BufferProbe> probes,
                                               const Rates& rates);

}  // namespace millrace::device
