#include "run/intake.hpp"

#include <algorithm>

namespace millrace::run {

Intake::Intake(plan::StoreId id, const plan::Store& store, OpenStore& open,
               const plan::IoAllocation& staffing, const memory::Grant& grant)
    : id_(id),
      store_(store),
      open_(open),
      buffers_(staffing.blocks,
               [&] { return memory::HostBuffer<>(grant, store.block_bytes(), store.name); }),
      readers_(staffing.workers, [&] {
        return Worker<formats::BlockReader>{
            grant.lease(memory::Pool::host, store.layout.worker_bytes, "readers"),
            open.source->reader()};
      }) {}

bool Intake::hold(const Rect& pixels, std::vector<Block*>& blocks) {
  const Grid& grid = store_.layout.grid;
  const Rect span = grid.span(pixels);
  for (std::int64_t nth = std::ssize(blocks); nth < span.area(); ++nth) {
    const std::int64_t index =
        (span.y + nth / span.width) * grid.columns() + span.x + nth % span.width;
    if (!blocks_.contains(index)) {
      memory::HostBuffer<>* buffer = buffers_.take();
      if (buffer == nullptr) {
        return false;
      }
      const PixelView view{buffer->values().data(), grid.rect(index), store_.pixel_bytes(),
                           grid.block.width * store_.pixel_bytes()};
      undecoded_.push_back(&(blocks_[index] = {index, buffer, view}));
    }
    Block& block = blocks_.at(index);
    ++block.users;
    blocks.push_back(&block);
  }
  return true;
}

void Intake::pass(const Rect& pixels, const std::vector<Rect>& later) {
  for (const std::int64_t index : store_.layout.grid.touching(pixels)) {
    if (const auto found = blocks_.find(index); found != blocks_.end()) {
      Block& block = found->second;
      block.is_passed = std::ranges::all_of(
          later, [&](const Rect& rect) { return intersection(rect, block.pixels.rect).empty(); });
      drop_if_unwanted(block);
    }
  }
}

void Intake::release(const std::vector<Block*>& blocks) {
  for (Block* block : blocks) {
    --block->users;
    drop_if_unwanted(*block);
  }
}

std::optional<Decode> Intake::next_decode() {
  Worker<formats::BlockReader>* reader = undecoded_.empty() ? nullptr : readers_.take();
  if (reader == nullptr) {
    return std::nullopt;
  }
  const Decode decode{id_, undecoded_.front(), reader};
  undecoded_.pop_front();
  return decode;
}

void Intake::decoded(const Decode& decode, Tally& tally) {
  decode.block->is_decoded = true;
  readers_.give_back(decode.reader);
  tally.read_s += decode.seconds / static_cast<double>(readers_.most());
  if (!store_.is_spool) {
    const std::int64_t bytes = decode.block->pixels.rect.area() * store_.pixel_bytes();
    tally.decoded_bytes += bytes;
    tally.needed_bytes += open_.done[decode.block->index] ? 0 : bytes;
    open_.done[decode.block->index] = true;
  }
}

void Intake::drop_if_unwanted(const Block& block) {
  if (block.is_passed && block.users == 0) {
    const std::int64_t index = block.index;
    buffers_.give_back(block.buffer);
    blocks_.erase(index);
  }
}

}  // namespace millrace::run
