#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "plan/buffers.hpp"
#include "plan/deflated_writes.hpp"
#include "plan/launching.hpp"
#include "plan/work.hpp"

namespace millrace::plan {

/// A chunk, and its neighbours that come later in the same band.
struct Visit {
  Rect chunk;
  std::optional<Rect> right;
  std::optional<Rect> below;
};

/// The order of chunks: vertical bands from left to right, and each band row by row.
struct Walk {
  Grid chunks;
  std::int64_t swath_columns = 1;

  std::int64_t bands() const { return divide_up(chunks.columns(), swath_columns); }
  std::int64_t steps(const Rect& region) const { return chunks.span(region).area(); }
  /// The walk through a region has the chunks and bands of the whole image, cut to that region, so
  /// that it needs no more memory.
  Visit visit(std::int64_t step, const Rect& region) const;
};

/// The host's means for one store.
struct IoAllocation {
  int workers = 1;          ///< Readers or writers.
  std::int64_t blocks = 0;  ///< Blocks that are decoded or being put together, at one time.
  /// Chunks read it out of order, so a block is kept only for the next chunk, and not the next row.
  bool is_scattered = false;
  std::int64_t slab_blocks = 1;  ///< How many decoded blocks share one allocation.
};

/// How a pass is run, and the memory that this takes.
struct Schedule {
  Walk walk;
  Buffers buffers;
  std::vector<DeflatedWrite> deflated;
  std::vector<Launching> launchings;  ///< By Program::kernels.
  int host_slots = 1;                 ///< Chunks between being gathered and being written.
  int device_slots = 1;               ///< Those of them that are on the device.
  std::map<StoreId, IoAllocation> stores;
  std::int64_t device_bytes = 0;
  std::int64_t host_bytes = 0;
  std::int64_t findings_bytes = 0;  ///< The part of that which tables and counters hold.
  double cost_s = 0;                ///< An estimate, good only for comparing schedules.

  std::int64_t largest_buffer_bytes() const;
  /// Null if the host encodes that write.
  const DeflatedWrite* find_deflated(std::size_t write) const;
};

}  // namespace millrace::plan
