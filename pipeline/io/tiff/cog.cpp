#include "io/tiff/cog.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <span>
#include <utility>

namespace millrace::io::tiff {
namespace {

/// A tile has its length before it and its last bytes again behind it, so that a client can fetch
/// it without the table of lengths.
constexpr std::int64_t leader_bytes = 4;

void move_tile(const TileMove& move, const File& spool, const Appender& file,
               std::vector<std::byte>& buffer) {
  buffer.resize(std::max<std::size_t>(buffer.size(), move.bytes + 2 * leader_bytes));
  const std::span<std::byte> framed = std::span(buffer).first(move.bytes + 2 * leader_bytes);
  spool.read(move.from, framed.subspan(leader_bytes, move.bytes));
  for (std::int64_t index = 0; index < leader_bytes; ++index) {
    framed[index] = static_cast<std::byte>(move.bytes >> (8 * index));
  }
  std::ranges::copy(framed.subspan(move.bytes, leader_bytes), framed.last(leader_bytes).begin());
  file.write(move.to - leader_bytes, framed);
}

}  // namespace

std::string cog_preamble(bool has_mask) {
  // The space leaves room for GDAL to change NO to YES when it edits the file.
  const std::string keys = fmt::format(
      "LAYOUT=IFDS_BEFORE_DATA\nBLOCK_ORDER=ROW_MAJOR\nBLOCK_LEADER=SIZE_AS_UINT4\n"
      "BLOCK_TRAILER=LAST_4_BYTES_REPEATED\nKNOWN_INCOMPATIBLE_EDITION=NO\n {}",
      has_mask ? "MASK_INTERLEAVED_WITH_IMAGERY=YES\n" : "");
  std::string text =
      fmt::format("GDAL_STRUCTURAL_METADATA_SIZE={:06} bytes\n{}", keys.size(), keys);
  text.resize(round_up(std::ssize(text), 2));
  return text;
}

std::vector<TileMove> place_cog_tiles(const PlanePlan& plan, std::vector<Raster>& rasters,
                                      Appender& file) {
  std::vector<TileMove> moves;
  for (int level = plan.levels - 1; level >= 0; --level) {
    for (std::int64_t tile = 0; tile < plan.grid({level}).count(); ++tile) {
      for (Raster& raster : rasters) {
        if (raster.part.level == level) {
          const std::int64_t bytes = raster.lengths[tile];
          const std::int64_t place = file.take(bytes + 2 * leader_bytes) + leader_bytes;
          moves.push_back({std::exchange(raster.offsets[tile], place), place, bytes});
        }
      }
    }
  }
  return moves;
}

void move_cog_tiles(const std::vector<TileMove>& moves, const File& spool, const Appender& file,
                    int threads) {
  // Runs of neighbours, so that threads seldom wait for each other's pages.
  constexpr std::size_t run_tiles = 16;
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    std::vector<std::byte> buffer;
    for (std::size_t first = 0; (first = next.fetch_add(run_tiles)) < moves.size();) {
      for (std::size_t index = first; index < std::min(first + run_tiles, moves.size()); ++index) {
        move_tile(moves[index], spool, file, buffer);
      }
    }
  };
  std::vector<std::future<void>> helpers(
      std::min<std::size_t>(threads - 1, moves.size() / run_tiles));
  for (std::future<void>& helper : helpers) {
    helper = std::async(std::launch::async, work);
  }
  work();
  for (std::future<void>& helper : helpers) {
    helper.get();
  }
}

}  // namespace millrace::io::tiff
