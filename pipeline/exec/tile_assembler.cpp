#include "exec/tile_assembler.hpp"

#include <algorithm>
#include <span>

namespace millrace::exec {

TileAssembler::TileAssembler(OpenStore& open, const plan::IoAllocation& allocation,
                             const memory::Grant& grant, RunStats& stats)
    : open_(open),
      stats_(stats),
      buffers_(allocation.blocks,
               [&] { return memory::HostBuffer<>(grant, store().block_bytes(), store().name); }),
      writers_(allocation.workers, [&] {
        return LeasedCodec<formats::BlockWriter>{
            grant.lease(memory::Pool::host, store().layout.worker_bytes, "writers"),
            open.sink->writer(store().output.value_or(plan::OutputLayer{}).layer)};
      }) {}

bool TileAssembler::is_written(const Rect& chunk) const {
  return std::ranges::all_of(open_.grid().touching(chunk),
                             [&](std::int64_t index) -> bool { return open_.done[index]; });
}

bool TileAssembler::reserve(const Rect& chunk) {
  return std::ranges::all_of(open_.grid().touching(chunk), [&](std::int64_t index) {
    return open_.done[index] || chunk.contains(open_.grid().rect(index)) ||
           assemblies_.contains(index) || begin_assembly(index);
  });
}

bool TileAssembler::begin_assembly(std::int64_t index) {
  memory::HostBuffer<>* buffer = buffers_.acquire();
  if (buffer != nullptr) {
    const Rect rect = open_.grid().rect(index);
    assemblies_[index] = {buffer,
                          PixelView::tight(buffer->values().data(), rect, store().pixel_bytes()),
                          rect.area()};
  }
  return buffer != nullptr;
}

std::int64_t TileAssembler::accept(const Rect& chunk, std::byte* samples, Slot& slot,
                                   std::vector<Fragment>& fragments) {
  const PixelView pixels = PixelView::tight(samples, chunk, store().pixel_bytes());
  std::int64_t whole_blocks = 0;
  for (const std::int64_t index : open_.grid().touching(chunk)) {
    if (open_.done[index]) {
      continue;
    }
    const Rect rect = open_.grid().rect(index);
    const PixelView overlap = pixels.subview(intersection(chunk, rect));
    if (chunk.contains(rect)) {
      to_encode_[index] = {index, overlap, &slot};
      ++whole_blocks;
    } else {
      fragments.push_back({this, index, overlap, assemblies_.at(index).pixels});
    }
  }
  return whole_blocks;
}

std::int64_t TileAssembler::accept_packed(const Rect& chunk, std::byte* packed, Slot& slot) {
  const std::vector<std::int64_t> indices = open_.grid().touching(chunk);
  const int streams = store().layout.is_gzip ? store().bands : 1;
  const std::int64_t count = std::ssize(indices) * streams;
  const std::vector<PackedTile> tiles = read_index(std::span(packed, index_bytes(count)), count);
  std::int64_t whole_blocks = 0;
  for (std::size_t nth = 0; nth < indices.size(); ++nth) {
    const std::int64_t index = indices[nth];
    if (open_.done[index]) {
      continue;
    }
    const std::span own = std::span(tiles).subspan(nth * streams, streams);
    const CompleteBlock block{
        index, {packed, open_.grid().rect(index)}, &slot, {own.begin(), own.end()}};
    if (can_adopt(block)) {
      to_adopt_.push_back(block);
    } else {
      to_encode_[index] = block;
    }
    ++whole_blocks;
  }
  return whole_blocks;
}

void TileAssembler::copied(const Fragment& fragment) {
  Assembly& assembly = assemblies_.at(fragment.index);
  assembly.missing_px -= fragment.from.rect.area();
  if (assembly.missing_px == 0) {
    to_encode_[fragment.index] = {fragment.index, assembly.pixels};
  }
}

std::optional<Encode> TileAssembler::next_encode() {
  const BlockLayout& layout = store().layout;
  if (!to_write_.empty() && is_next_in_file(to_write_.begin()->first)) {
    return to_write_.extract(to_write_.begin()).mapped();
  }
  if (!to_adopt_.empty() && adopted_in_flight_ < layout.packed_writers) {
    if (LeasedCodec<formats::BlockWriter>* writer = writers_.acquire()) {
      Encode encode{this, to_adopt_.front(), writer};
      to_adopt_.pop_front();
      ++adopted_in_flight_;
      return encode;
    }
  }
  if (to_encode_.empty()) {
    return std::nullopt;
  }

  const CompleteBlock block = to_encode_.begin()->second;
  // The blocks of a sequential file begin in order, or later ones could hold all the writers.
  const bool may_begin = !layout.sequential || is_next_in_file(block.index) ||
                         (layout.encodes_ahead && block.index == last_begun_ + 1);
  LeasedCodec<formats::BlockWriter>* writer = may_begin ? writers_.acquire() : nullptr;
  if (writer == nullptr) {
    return std::nullopt;
  }
  to_encode_.erase(block.index);
  last_begun_ = block.index;
  return Encode{this, block, writer,
                layout.encodes_ahead ? Encode::Phase::encoding : Encode::Phase::both};
}

void TileAssembler::encoded(const Encode& encode) {
  to_write_.emplace(encode.block.index, encode).first->second.phase = Encode::Phase::writing;
}

void TileAssembler::written(const Encode& encode) {
  const CompleteBlock& block = encode.block;
  open_.mark_done(block.index);
  stats_.progress.done_pixels += block.pixels.rect.area();
  stats_.encode_s += encode.seconds / static_cast<double>(writers_.capacity());
  writers_.release(encode.writer);
  adopted_in_flight_ -= can_adopt(block) ? 1 : 0;
  if (block.slot == nullptr) {
    buffers_.release(assemblies_.at(block.index).buffer);
    assemblies_.erase(block.index);
  }
}

}  // namespace millrace::exec
