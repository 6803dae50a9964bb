#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "plan/decoding.hpp"
#include "plan/encoding.hpp"
#include "plan/fusion.hpp"
#include "plan/launching.hpp"
#include "plan/limits.hpp"
#include "plan/work.hpp"

namespace millrace::plan {

/// Returns the samples from one row of a band buffer to the next.
std::int64_t band_pitch(std::int64_t width_px, const KernelStyle& style);

/// The size in bytes of each device buffer that a chunk needs. Stored samples are interleaved, in
/// rows with no gap. Other values have a band buffer for each band, with rows of band_pitch().
struct Buffers {
  std::vector<std::int64_t> uploads;        ///< Indexed like Program::uploads.
  std::vector<std::int64_t> intermediates;  ///< Indexed by the values of Program::intermediate_of.
  std::vector<std::int64_t> downloads;      ///< Indexed like Pass::writes.
  std::int64_t table_bytes = 0;             ///< The host memory of the largest table, as doubles.

  std::int64_t slot_bytes() const;
  std::int64_t intermediate_bytes() const;
  std::int64_t largest_bytes() const;
};

/// `held` is the size of each node's region.
Buffers size_buffers(const Pass& pass, const Program& program, const std::vector<Size>& held,
                     Size chunk, const KernelStyle& style);

/// A chunk, and those of its neighbours that come later in the same swath.
struct Visit {
  Rect chunk;
  std::optional<Rect> right;
  std::optional<Rect> below;
};

/// The order of chunks: vertical swaths from left to right, and each swath row by row.
struct Walk {
  Grid chunks;
  std::int64_t swath_columns = 1;

  std::int64_t swaths() const { return divide_up(chunks.columns(), swath_columns); }
  std::int64_t chunk_count(const Rect& region) const { return chunks.span(region).area(); }
  /// Returns the chunk at position `ordinal` of the walk through a region. That walk has the chunks
  /// and swaths of the whole image, cut to the region, so it needs no more memory.
  Visit visit(std::int64_t ordinal, const Rect& region) const;
};

/// The threads and memory that the host gives to one store.
struct IoAllocation {
  int workers = 1;          ///< Readers or writers.
  std::int64_t blocks = 0;  ///< The most blocks that are held at once, decoded or being assembled.
  /// Chunks read the store out of order, so a block is sure to be kept only for the next chunk.
  bool is_scattered = false;
  /// How many of `blocks` may wait for the next row of scattered chunks.
  std::int64_t spare_blocks = 0;
  std::int64_t slab_blocks = 1;  ///< How many decoded blocks share one allocation.
};

/// How a pass is run, and the memory that this takes.
struct Schedule {
  Walk walk;
  Buffers buffers;
  std::vector<EncodedWrite> encoded;
  std::vector<Launching> launchings;  ///< Indexed like Program::kernels.
  int host_slots = 1;                 ///< The most chunks in flight, from gathering to writing.
  int device_slots = 1;               ///< How many of those chunks can be on the device.
  std::map<StoreId, IoAllocation> stores;
  std::vector<DecodedRead> decoded;
  std::int64_t device_bytes = 0;
  std::int64_t host_bytes = 0;
  std::int64_t reductions_bytes = 0;  ///< The share of `host_bytes` that tables and counters hold.
  double cost_s = 0;                  ///< An estimate, good only for comparing schedules.

  std::int64_t largest_buffer_bytes() const;
  /// Null if the host decodes that store.
  const DecodedRead* find_decoded(StoreId store) const;
  /// Null if the host encodes that write.
  const EncodedWrite* find_encoded(std::size_t write) const;
};

}  // namespace millrace::plan
