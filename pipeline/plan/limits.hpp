#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>

#include "core/geometry.hpp"
#include "core/sample_type.hpp"
#include "core/units.hpp"
#include "graph/graph.hpp"

namespace millrace::plan {

/// How kernels are compiled: the definitions that kernels/common.cl asks for.
struct KernelStyle {
  int real_bits = 32;
  int lanes = 1;
  Size item{1, 1};
  bool fast_math = false;

  /// Whether work-items are loops that a few threads run, as on a CPU, rather than threads side by
  /// side.
  bool is_for_cpu() const { return lanes > 1; }
  std::int64_t real_bytes() const { return real_bits / 8; }
  SampleType real_type() const {
    return real_bits == 64 ? SampleType::float64 : SampleType::float32;
  }
};

/// Rough rates of a device. They rank chunk shapes, and have no effect on any pixel.
struct Speed {
  double operations_per_s = 1e10;
  double launch_s = 5e-5;
  double allocating_s_per_byte = 0;
  /// The rate at which the host joins chunks into blocks, where a chunk is not whole blocks.
  double assembled_bytes_per_s = 5e9;
  std::int64_t parallel_px = 1;  ///< A launch of fewer pixels takes as long as one of this many.
  /// Kernels slow down once the buffers between them outgrow this.
  std::int64_t cache_bytes = std::numeric_limits<std::int64_t>::max();
};

/// All that scheduling knows of the machine and of the job's resources.
struct Limits {
  std::int64_t device_bytes = 0;
  std::int64_t max_alloc_bytes = 0;
  std::int64_t host_bytes = 0;
  double max_launch_ms = 250;
  std::optional<Size> chunk;
  Size group{1, 1};  ///< The work-group to aim for.
  std::optional<graph::ScratchIn> scratch_in;
  int compute_units = 1;
  std::int64_t local_bytes = 0;  ///< The local memory of one work-group.
  int buffers = 2;
  int threads = 1;
  int cores = 1;    ///< The whole batch's cores if other items share the device, or else `threads`.
  int devices = 1;  ///< The devices that may share a pass. The host needs slots for each.
  bool unified_memory = false;  ///< The device works on the host's memory, so nothing is copied.
  KernelStyle style;
  Speed speed;

  /// The memory that one kernel may take for scratch or for copies of counters, unless a single
  /// copy needs more.
  std::int64_t workspace_bytes() const {
    return std::min({device_bytes / 4, max_alloc_bytes, 512 * mib});
  }
};

}  // namespace millrace::plan
