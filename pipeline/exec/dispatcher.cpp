#include "exec/dispatcher.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/error.hpp"
#include "core/units.hpp"

namespace millrace::exec {
namespace {

/// How many chunks may wait for a slot while no device is open.
constexpr std::int64_t most_waiting_at_start = 1024;
/// How far ahead reads are started, in decoded bytes of all stores together.
constexpr std::int64_t read_ahead_bytes = 64 * mib;

}  // namespace

Dispatcher::Dispatcher(const plan::PlannedPass& planned, const Rect& region,
                       std::span<OpenStore> stores, std::span<DevicePass> devices,
                       const memory::Grant& grant, RunContext& context)
    : planned_(planned),
      region_(region),
      stores_(stores),
      devices_(devices),
      context_(context),
      slots_(devices, grant),
      chunk_count_(planned.schedule.walk.chunk_count(region)) {
  const plan::Regions needed = plan::infer_bounds(planned.pass, region);
  std::int64_t needed_bytes = 0;
  for (const auto& [id, allocation] : planned.schedule.stores) {
    if (stores[id].store.is_resident) {
      continue;
    }
    if (planned.pass.writes_to(id)) {
      assemblers_.try_emplace(id, stores[id], allocation, grant, context.stats);
    } else {
      caches_.try_emplace(id, stores[id], allocation, planned.schedule.find_decoded(id), grant,
                          context.stats);
      needed_bytes += needed.stores.at(id).area() * stores[id].store.pixel_bytes();
    }
  }
  const std::int64_t chunk_bytes = 1 + needed_bytes / std::max<std::int64_t>(chunk_count_, 1);
  chunks_ahead_ = std::min(divide_up(read_ahead_bytes, chunk_bytes), most_waiting_at_start);
  for (DevicePass& device : devices) {
    most_waiting_ = 4 * std::int64_t{device.limits.threads} + slots_.slot_count();
    tasks_.emplace_back(Open{&device});
  }
  // Batches fill only if the walk may run far enough ahead.
  for (const plan::DecodedRead& read : planned.schedule.decoded) {
    const std::int64_t blocks_per_chunk =
        divide_up(stores[read.store].grid().count(), planned.schedule.walk.chunks.count());
    most_waiting_ += std::min(most_waiting_at_start, 4 * read.cache_blocks / blocks_per_chunk);
  }
}

std::vector<Task> Dispatcher::dispatch(const Outcome& outcome) {
  failure_ = failure_ ? failure_ : outcome.failure;
  if (outcome.failed_device != nullptr) {
    outcome.failed_device->state.failure = outcome.failure;
  }
  try {
    // A task is recorded even after a failure, so that the next attempt knows every written block.
    if (outcome.task) {
      std::visit([this](const auto& task) { this->complete(task); }, *outcome.task);
    }
    fail_if_cancelled(context_.observer.stop);
    if (!failure_) {
      while (gather_next_chunk() || pin_next_chunk()) {
      }
      issue_codec_tasks();
    }
  } catch (...) {
    failure_ = failure_ ? failure_ : std::current_exception();
  }
  if (failure_) {
    tasks_.clear();
  }
  return std::exchange(tasks_, {});
}

void Dispatcher::finish() const {
  if (failure_) {
    std::rethrow_exception(failure_);
  }
  for (const plan::Write& write : planned_.pass.writes) {
    const OpenStore& open = stores_[write.store];
    ensure(write.is_resident || open.done_px == open.grid().image.area(),
           "a pass writes every block");
  }
  ensure(next_ordinal_ == chunk_count_ && !pinning_ && waiting_.empty(),
         "a pass visits every chunk");
}

void Dispatcher::keep_decoded() {
  for (auto& [id, cache] : caches_) {
    stores_[id].prefetched = cache.take_decoded();
  }
}

void Dispatcher::complete(const Open& open) {
  slots_.mark_open(*open.device);
}

void Dispatcher::complete(const Decode& decode) {
  decode.cache->decoded(decode);
}

void Dispatcher::complete(const DecodeBatch& decode) {
  decode.cache->decoded(decode);
  if (decode.batch.count(device::BlockRequest::Result::decoded) > 0) {
    context_.item().decoders.at(decode.cache->store().input.value().input) = Report::Codec::device;
  }
}

void Dispatcher::unpin(Chunk& chunk, bool on_device) {
  for (auto& [id, cache] : caches_) {
    if ((cache.on_device() != nullptr) == on_device) {
      cache.unpin(std::exchange(chunk.blocks.at(id), {}));
    }
  }
}

void Dispatcher::complete(const Gather& gather) {
  unpin(gather.slot->chunk, false);
  tasks_.emplace_back(Compute{gather.slot});
}

void Dispatcher::complete(const Compute& compute) {
  Slot& slot = *compute.slot;
  unpin(slot.chunk, true);
  ++slot.device->state.report.chunks;
  slots_.computed(slot);
  if (assemblers_.empty()) {
    context_.stats.progress.done_pixels += slot.chunk.visit.chunk.area();
    slots_.release(slot);
    context_.show_progress();
    return;
  }

  slot.fragments.clear();
  const std::vector<plan::Write>& writes = planned_.pass.writes;
  for (std::size_t index = 0; index < writes.size(); ++index) {
    TileAssembler& assembler = assemblers_.at(writes[index].store);
    const Rect& chunk = slot.chunk.regions.stores.at(writes[index].store);
    slot.readers += slot.device->planned.schedule.find_encoded(index) != nullptr
                        ? assembler.accept_packed(chunk, slot.downloads[index], slot)
                        : assembler.accept(chunk, slot.downloads[index], slot, slot.fragments);
  }
  if (!slot.fragments.empty()) {
    ++slot.readers;
    tasks_.emplace_back(Scatter{&slot});
  }
}

void Dispatcher::complete(const Scatter& scatter) {
  for (const Fragment& fragment : scatter.slot->fragments) {
    fragment.assembler->copied(fragment);
  }
  stop_reading(*scatter.slot);
}

void Dispatcher::complete(const Encode& encode) {
  if (encode.phase == Encode::Phase::encoding) {
    encode.assembler->encoded(encode);
    return;
  }
  encode.assembler->written(encode);
  if (encode.block.is_encoded()) {
    context_.item().encoders.at(encode.assembler->store().output.value().output) =
        Report::Codec::device;
  }
  if (encode.block.slot != nullptr) {
    stop_reading(*encode.block.slot);
  }
  context_.show_progress();
}

void Dispatcher::stop_reading(Slot& slot) {
  if (--slot.readers == 0) {
    slots_.release(slot);
  }
}

bool Dispatcher::pin_next_chunk() {
  if (!pinning_) {
    // Chunks that share a block take no further room in a cache, so they need a limit of their own.
    const std::int64_t most_waiting = slots_.is_any_open() ? most_waiting_ : most_waiting_at_start;
    if (next_ordinal_ == chunk_count_ || std::ssize(waiting_) >= most_waiting) {
      return false;
    }
    const plan::Visit visit = planned_.schedule.walk.visit(next_ordinal_, region_);
    Chunk chunk{next_ordinal_++, visit, plan::infer_bounds(planned_.pass, visit.chunk)};
    announce_reads();
    if (is_written(chunk.regions)) {
      advance_caches(chunk);
      return true;
    }
    pinning_ = std::move(chunk);
  }
  // Every cache pins what it can, so that all inputs are decoded side by side.
  bool has_all_blocks = true;
  for (auto& [id, cache] : caches_) {
    has_all_blocks &= cache.pin(pinning_->regions.stores.at(id), pinning_->blocks[id]);
  }
  if (!has_all_blocks) {
    return false;
  }
  advance_caches(*pinning_);
  waiting_.push_back(std::move(*pinning_));
  pinning_.reset();
  return true;
}

bool Dispatcher::is_written(const plan::Regions& regions) const {
  return !assemblers_.empty() && std::ranges::all_of(assemblers_, [&](const auto& entry) {
    return entry.second.is_written(regions.stores.at(entry.first));
  });
}

void Dispatcher::announce_reads() {
  while (announced_chunks_ < std::min(next_ordinal_ + chunks_ahead_, chunk_count_)) {
    const plan::Regions regions = plan::infer_bounds(
        planned_.pass, planned_.schedule.walk.visit(announced_chunks_++, region_).chunk);
    if (is_written(regions)) {
      continue;
    }
    for (auto& [id, cache] : caches_) {
      cache.announce(regions.stores.at(id));
    }
  }
}

void Dispatcher::advance_caches(const Chunk& chunk) {
  const auto reads_of = [&](const std::optional<Rect>& neighbour) {
    return neighbour ? plan::infer_bounds(planned_.pass, *neighbour).stores
                     : std::map<plan::StoreId, Rect>();
  };
  auto right = reads_of(chunk.visit.right);
  auto below = reads_of(chunk.visit.below);
  for (auto& [id, cache] : caches_) {
    cache.advance(chunk.regions.stores.at(id), right[id], below[id]);
  }
}

bool Dispatcher::gather_next_chunk() {
  Slot* slot =
      slots_.choose(chunk_count_ - next_ordinal_ + std::ssize(waiting_) + (pinning_ ? 1 : 0));
  if (waiting_.empty() || slot == nullptr) {
    return false;
  }
  Chunk& chunk = waiting_.front();
  for (const auto& [id, blocks] : chunk.blocks) {
    // The last block is the likeliest not to be decoded.
    if (!std::ranges::all_of(std::views::reverse(blocks), &CachedBlock::is_decoded)) {
      return false;
    }
  }
  for (auto& [id, assembler] : assemblers_) {
    if (!assembler.reserve(chunk.regions.stores.at(id))) {
      return false;
    }
  }
  slots_.acquire(*slot);
  slot->chunk = std::move(chunk);
  waiting_.pop_front();
  tasks_.emplace_back(Gather{slot});
  return true;
}

void Dispatcher::issue_codec_tasks() {
  for (auto& [id, assembler] : assemblers_) {
    while (const std::optional<Encode> encode = assembler.next_encode()) {
      tasks_.emplace_back(*encode);
    }
  }
  for (auto& [id, cache] : caches_) {
    if (cache.on_device() != nullptr && slots_.is_any_open()) {
      issue_batches(id, cache);
    }
    while (const std::optional<Decode> decode = cache.next_decode()) {
      tasks_.emplace_back(*decode);
    }
  }
}

void Dispatcher::issue_batches(plan::StoreId id, TileCache& cache) {
  if (waiting_.empty() && !pinning_) {
    return;
  }
  Chunk& next = waiting_.empty() ? *pinning_ : waiting_.front();
  const bool is_last = next_ordinal_ == chunk_count_ && !pinning_;
  while (std::optional<DecodeBatch> batch = cache.next_batch(next.blocks[id], is_last)) {
    tasks_.emplace_back(std::move(*batch));
  }
}

}  // namespace millrace::exec
