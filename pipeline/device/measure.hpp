#pragma once

#include <cstdint>
#include <optional>

#include "device/discovery.hpp"

namespace millrace::device {

/// Bytes a second, each the best of a few tries.
struct Rates {
  double pinned_up = 0;
  double pinned_down = 0;
  double pinned_both = 0;  ///< The sum of both ways at once.
  double ordinary_up = 0;
  double ordinary_down = 0;
  double kernel = 0;  ///< Bytes read plus bytes written.
};

/// The memory that the device gave, with every byte of it used.
struct Capacity {
  enum class End { bound, out_of_memory, spill };

  std::int64_t bytes = 0;
  std::int64_t bound_bytes = 0;
  End end = End::bound;
};

struct Measurement {
  Rates rates;
  Capacity capacity;
};

/// Opens the device, and for a moment takes all of its free memory, up to `cap_bytes`.
Measurement measure(const Info& info, std::optional<std::int64_t> cap_bytes);

}  // namespace millrace::device
