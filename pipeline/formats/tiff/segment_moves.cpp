#include "formats/tiff/segment_moves.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <span>
#include <utility>

namespace millrace::formats::tiff {
namespace {

/// A COG's tile has its length before it and its last bytes again behind it, so that a client can
/// fetch it without the table of lengths.
std::int64_t leader_bytes_of(const PlanePlan& plan) {
  return plan.layout == Layout::cog ? 4 : 0;
}

void move_segment(const SegmentMove& move, std::int64_t leader_bytes, const storage::File* spool,
                  const storage::Appender& file, std::vector<std::byte>& buffer) {
  buffer.resize(std::max<std::size_t>(buffer.size(), move.bytes + 2 * leader_bytes));
  const std::span<std::byte> framed = std::span(buffer).first(move.bytes + 2 * leader_bytes);
  if (move.in_part != nullptr) {
    move.in_part->read(framed.subspan(leader_bytes, move.bytes));
  } else {
    spool->read(move.from, framed.subspan(leader_bytes, move.bytes));
  }
  for (std::int64_t index = 0; index < leader_bytes; ++index) {
    framed[index] = static_cast<std::byte>(move.bytes >> (8 * index));
  }
  std::ranges::copy(framed.subspan(move.bytes, leader_bytes), framed.last(leader_bytes).begin());
  file.write(move.to - leader_bytes, framed);
}

}  // namespace

std::vector<SegmentMove> place_segments(const PlanePlan& plan, std::vector<Raster>& rasters,
                                        storage::Appender& file) {
  const std::int64_t leader_bytes = leader_bytes_of(plan);
  std::vector<SegmentMove> moves;
  for (int level = plan.levels - 1; level >= 0; --level) {
    for (std::int64_t index = 0; index < plan.grid({level}).count(); ++index) {
      for (Raster& raster : rasters) {
        const bool is_in_parts = !raster.in_parts.empty();
        if (raster.part.level == level && (is_in_parts || plan.layout == Layout::cog)) {
          const std::int64_t bytes = raster.lengths[index];
          const std::int64_t place = file.take(bytes + 2 * leader_bytes) + leader_bytes;
          moves.push_back({is_in_parts ? &raster.in_parts[index] : nullptr,
                           std::exchange(raster.offsets[index], place), place, bytes});
        }
      }
    }
  }
  return moves;
}

void move_segments(const PlanePlan& plan, const std::vector<SegmentMove>& moves,
                   const storage::File* spool, const storage::Appender& file, int threads,
                   const std::stop_token& stop) {
  // Runs of neighbours, so that threads seldom wait for each other's pages.
  constexpr std::size_t run_segments = 16;
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    std::vector<std::byte> buffer;
    try {
      for (std::size_t first = 0; (first = next.fetch_add(run_segments)) < moves.size();) {
        fail_if_cancelled(stop);
        for (const SegmentMove& move :
             std::span(moves).subspan(first, std::min(run_segments, moves.size() - first))) {
          move_segment(move, leader_bytes_of(plan), spool, file, buffer);
        }
      }
    } catch (...) {
      next = moves.size();
      throw;
    }
  };
  std::vector<std::future<void>> helpers(
      std::min<std::size_t>(threads - 1, moves.size() / run_segments));
  for (std::future<void>& helper : helpers) {
    helper = std::async(std::launch::async, work);
  }
  work();
  for (std::future<void>& helper : helpers) {
    helper.get();
  }
}

}  // namespace millrace::formats::tiff
