#pragma once

#include <cstdint>
#include <vector>

#include "plan/fusion.hpp"
#include "plan/limits.hpp"

// How pixels lie in a device's buffers. Stored samples are interleaved, in rows with no gap.
// Values of `real` have a plane for each band, in rows of plane_pitch().
namespace millrace::plan {

/// In samples.
std::int64_t plane_pitch(std::int64_t width_px, const KernelStyle& style);

/// The bytes of each buffer that a chunk needs.
struct Buffers {
  std::vector<std::int64_t> uploads;        ///< By Program::uploads.
  std::vector<std::int64_t> intermediates;  ///< By Program::intermediate_of.
  std::vector<std::int64_t> downloads;      ///< By Pass::writes.
  std::int64_t table_bytes = 0;             ///< On the host: the largest table, as doubles.

  std::int64_t slot_bytes() const;
  std::int64_t intermediate_bytes() const;
  std::int64_t largest_bytes() const;
};

/// `held` is the size of each node's region.
Buffers size_buffers(const Pass& pass, const Program& program, const std::vector<Size>& held,
                     Size chunk, const KernelStyle& style);

}  // namespace millrace::plan
