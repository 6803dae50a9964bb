#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "plan/bound_job.hpp"
#include "plan/scheduling.hpp"

namespace millrace::plan {

/// What can be done for a job's first pass before any device is known.
struct Prefetching {
  /// A pass with no kernels and a single chunk, whose caches have room for the first blocks of the
  /// inputs that the host decodes. It is empty if none of those is worth prefetching.
  std::optional<ScheduledWork> decoding;
  /// The pixels that the pass reads of each other input. Their stored bytes are only read ahead.
  std::map<StoreId, Rect> reading_ahead;
};

Prefetching plan_prefetch(BoundJob& bound, std::int64_t budget_bytes);

}  // namespace millrace::plan
