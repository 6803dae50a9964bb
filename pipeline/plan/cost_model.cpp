#include "plan/cost_model.hpp"

#include <algorithm>
#include <cmath>

namespace millrace::plan {
namespace {

// Rates of the host. Like Speed, they only rank one schedule against another.
constexpr double chunk_overhead_s = 1e-4;
constexpr double copy_bytes_per_s = 5e9;
constexpr double decode_bytes_per_s = 5e8;
// The time that a device's encoder takes for a chunk, nearly whatever its size.
constexpr double deflate_chunk_s = 2.5e-4;
constexpr double jpeg_chunk_s = 5.5e-4;
/// Times of encoding are elapsed times. They are added to that of the host's copying, which about
/// this many cores share, so they count as often.
constexpr double encoding_weight = 4;
constexpr double spool_bytes_per_s = 1e9;
/// Kernels take this much longer each time that their buffers double beyond the cache, up to a
/// limit.
constexpr double cache_penalty_per_doubling = 0.2;
constexpr double worst_cache_penalty = 2;

/// The price of holding a discrete device's memory, which other programs could use. It grows with
/// the image, as every other cost does, so that a larger image does not get larger chunks.
constexpr double holding_s_per_byte_and_px = 7e-19;

double ratio(std::int64_t part, std::int64_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace

double CostModel::kernel_s(const Kernel& kernel, const Bounds& chunk) const {
  const Size area = kernel.write ? halved(chunk.chunk, pass_.writes[*kernel.write].halvings)
                                 : chunk.computed[kernel.root];
  // An item of a kernel that works in strips has a strip of one band, so there are fewer items.
  const graph::Node& root = pass_.graph[kernel.root];
  const std::int64_t item_growth = std::max<std::int64_t>(
      kernel.strip_px(pass_.graph) / (limits_.style.item.height * std::max(root.bands, 1)), 1);
  const std::int64_t pixels = std::max(round_up(area.width, limits_.style.lanes) * area.height,
                                       limits_.speed.parallel_px * item_growth);
  return static_cast<double>(pixels) * kernel.operations_per_px / limits_.speed.operations_per_s;
}

double CostModel::decoded_bytes(const Bounds& chunk, const Bounds& swath) const {
  const double swaths = ratio(pass_.size().width, swath.chunk.width);
  double bytes = 0;
  for (const auto& [id, whole] : whole_.stores) {
    if (stores_[id].layout.is_in_place) {
      continue;
    }
    if (whole.is_scattered) {
      bytes += static_cast<double>(Grid{pass_.size(), chunk.chunk}.count()) *
               static_cast<double>(chunk.stores.at(id).span.area() * stores_[id].block_bytes());
    } else if (!pass_.writes_to(id)) {
      const double columns =
          std::max({static_cast<double>(whole.span.width), std::ceil(swaths),
                    swaths * static_cast<double>(swath.stores.at(id).span.width)});
      bytes += columns * static_cast<double>(whole.span.height * stores_[id].block_bytes());
    }
  }
  return bytes;
}

double CostModel::fixed_s(Size chunk) const {
  const double chunk_s =
      chunk_overhead_s + static_cast<double>(program_.kernels.size()) * limits_.speed.launch_s;
  return chunk_s * static_cast<double>(Grid{pass_.size(), chunk}.count());
}

double CostModel::pass_s(const Bounds& chunk, const Bounds& swath, const Buffers& sizes) const {
  const double doublings =
      std::log2(std::max(ratio(sizes.intermediate_bytes(), limits_.speed.cache_bytes), 1.0));
  const double cache_penalty =
      std::min(1 + cache_penalty_per_doubling * doublings, worst_cache_penalty);
  double work_s = static_cast<double>(sizes.slot_bytes()) / copy_bytes_per_s;
  for (const Kernel& kernel : program_.kernels) {
    work_s += kernel_s(kernel, chunk) * cache_penalty;
  }
  for (const Write& write : pass_.writes) {
    const Store& store = stores_[write.store];
    if (store.is_resident) {
      continue;
    }
    const Size share = halved(chunk.chunk, write.halvings);
    const auto bytes = static_cast<double>(share.area() * store.pixel_bytes());
    work_s +=
        store.layout.grid.is_whole_blocks(share) ? 0 : bytes / limits_.speed.assembled_bytes_per_s;
    work_s += store.is_spool ? bytes / spool_bytes_per_s : 0;
  }
  return work_s * ratio(pass_.size().area(), chunk.chunk.area()) + fixed_s(chunk.chunk) +
         decoded_bytes(chunk, swath) / (decode_bytes_per_s * limits_.threads);
}

double CostModel::encoding_s(const Schedule& schedule) const {
  double seconds = 0;
  for (std::size_t index = 0; index < pass_.writes.size(); ++index) {
    const Store& store = stores_[pass_.writes[index].store];
    const double encoder_overhead_s = store.layout.jpeg ? jpeg_chunk_s : deflate_chunk_s;
    if (schedule.find_encoded(index) != nullptr) {
      seconds += encoder_overhead_s * static_cast<double>(schedule.walk.chunks.count());
    } else if (store.encoder != CodecChoice::host) {
      const Grid& tiles = store.layout.grid;
      seconds += ratio(tiles.image.area() * store.pixel_bytes(),
                       std::min<std::int64_t>(limits_.threads, tiles.count())) /
                 host_encoding_bytes_per_s(store);
      // The job asked for the device by name, so a small saving must not overrule it.
      const bool is_asked =
          store.encoder == CodecChoice::device && pass_.writes[index].halvings == 0;
      seconds += is_asked ? schedule.cost_s + encoder_overhead_s : 0;
    }
  }
  return encoding_weight * seconds;
}

double CostModel::decoding_delay_s(const DecodedRead& wanted, const Schedule& schedule) const {
  const Store& store = stores_[wanted.store];
  const std::int64_t blocks = whole_.stores.at(wanted.store).span.area();
  const auto on_device_s = [&](const DecodedRead& read) {
    return device_decoding_s(read.format, blocks, read.batch_blocks, limits_);
  };
  if (const DecodedRead* read = schedule.find_decoded(wanted.store)) {
    return std::max(on_device_s(*read) - on_device_s(wanted), 0.0);
  }
  // If the job asked for the device by name, a small saving must not overrule it.
  return store.decoder == CodecChoice::device
             ? schedule.cost_s + on_device_s(wanted)
             : host_decoding_s(store, blocks, limits_) - on_device_s(wanted);
}

double CostModel::holding_s(const Schedule& schedule) const {
  const auto pixels =
      static_cast<double>(std::ranges::max(whole_.computed, {}, &Size::area).area());
  const double price =
      std::max(holding_s_per_byte_and_px * pixels, limits_.speed.allocating_s_per_byte);
  return limits_.unified_memory ? 0 : price * static_cast<double>(schedule.device_bytes);
}

}  // namespace millrace::plan
