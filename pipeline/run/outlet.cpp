#include "run/outlet.hpp"

#include <algorithm>
#include <span>

namespace millrace::run {

Outlet::Outlet(plan::StoreId id, const plan::Store& store, OpenStore& open,
               const plan::IoAllocation& staffing, const memory::Grant& grant)
    : id_(id),
      store_(store),
      open_(open),
      buffers_(staffing.blocks,
               [&] { return memory::HostBuffer<>(grant, store.block_bytes(), store.name); }),
      writers_(staffing.workers, [&] {
        return Worker<formats::BlockWriter>{
            grant.lease(memory::Pool::host, store.layout.worker_bytes, "writers"),
            open.sink->writer(open.part)};
      }) {}

bool Outlet::is_written(const Rect& chunk) const {
  return std::ranges::all_of(store_.layout.grid.touching(chunk),
                             [&](std::int64_t index) -> bool { return open_.done[index]; });
}

bool Outlet::reserve(const Rect& chunk) {
  const Grid& grid = store_.layout.grid;
  return std::ranges::all_of(grid.touching(chunk), [&](std::int64_t index) {
    return open_.done[index] || chunk.contains(grid.rect(index)) || assemblies_.contains(index) ||
           begin_assembly(index);
  });
}

bool Outlet::begin_assembly(std::int64_t index) {
  memory::HostBuffer<>* buffer = buffers_.take();
  if (buffer != nullptr) {
    const Rect rect = store_.layout.grid.rect(index);
    assemblies_[index] = {
        buffer, PixelView::tight(buffer->values().data(), rect, store_.pixel_bytes()), rect.area()};
  }
  return buffer != nullptr;
}

std::int64_t Outlet::accept(const Rect& chunk, std::byte* samples, Slot& lender,
                            std::vector<Share>& shares) {
  const PixelView pixels = PixelView::tight(samples, chunk, store_.pixel_bytes());
  std::int64_t lent = 0;
  for (const std::int64_t index : store_.layout.grid.touching(chunk)) {
    if (open_.done[index]) {
      continue;
    }
    const Rect rect = store_.layout.grid.rect(index);
    const PixelView part = pixels.subview(intersection(chunk, rect));
    if (chunk.contains(rect)) {
      ready_[index] = {index, part, &lender};
      ++lent;
    } else {
      shares.push_back({id_, index, part, assemblies_.at(index).pixels});
    }
  }
  return lent;
}

std::int64_t Outlet::accept_packed(const Rect& chunk, std::byte* packed, Slot& lender) {
  const std::vector<std::int64_t> blocks = store_.layout.grid.touching(chunk);
  const std::vector<PackedTile> tiles =
      read_index(std::span(packed, index_bytes(std::ssize(blocks))), std::ssize(blocks));
  std::int64_t lent = 0;
  for (std::size_t nth = 0; nth < blocks.size(); ++nth) {
    const Piece piece{
        blocks[nth], {packed, store_.layout.grid.rect(blocks[nth])}, &lender, tiles[nth]};
    if (open_.done[piece.index]) {
      continue;
    }
    if (piece.is_deflated()) {
      deflated_.push_back(piece);
    } else {
      ready_[piece.index] = piece;
    }
    ++lent;
  }
  return lent;
}

void Outlet::copied(const Share& share) {
  Assembly& assembly = assemblies_.at(share.index);
  assembly.missing_px -= share.from.rect.area();
  if (assembly.missing_px == 0) {
    ready_[share.index] = {share.index, assembly.pixels};
  }
}

std::optional<Encode> Outlet::next_encode() {
  if (!encoded_.empty() && has_turn(encoded_.begin()->first)) {
    return encoded_.extract(encoded_.begin()).mapped();
  }
  if (!deflated_.empty() && writing_deflated_ < store_.layout.deflated_writers) {
    if (Worker<formats::BlockWriter>* writer = writers_.take()) {
      const Encode encode{id_, deflated_.front(), writer};
      deflated_.pop_front();
      ++writing_deflated_;
      return encode;
    }
  }
  if (ready_.empty()) {
    return std::nullopt;
  }
  const Piece piece = ready_.begin()->second;
  // Blocks begin in their order, or later ones could hold all the writers.
  const bool is_ahead = store_.layout.encodes_ahead && piece.index == last_begun_ + 1;
  const bool is_early = store_.layout.sequential && !has_turn(piece.index) && !is_ahead;
  Worker<formats::BlockWriter>* writer = is_early ? nullptr : writers_.take();
  if (writer == nullptr) {
    return std::nullopt;
  }
  ready_.erase(piece.index);
  last_begun_ = piece.index;
  return Encode{id_, piece, writer, 0,
                store_.layout.encodes_ahead ? Encode::Phase::encoding : Encode::Phase::both};
}

void Outlet::encoded(const Encode& encode) {
  encoded_.emplace(encode.piece.index, encode).first->second.part = Encode::Phase::writing;
}

void Outlet::written(const Encode& encode, Tally& tally) {
  const Piece& piece = encode.piece;
  open_.done[piece.index] = true;
  open_.written_px += piece.pixels.rect.area();
  tally.progress.done_pixels += piece.pixels.rect.area();
  tally.encode_s += encode.seconds / static_cast<double>(writers_.most());
  writers_.give_back(encode.writer);
  writing_deflated_ -= piece.is_deflated() ? 1 : 0;
  if (piece.lender == nullptr) {
    buffers_.give_back(assemblies_.at(piece.index).buffer);
    assemblies_.erase(piece.index);
  }
}

}  // namespace millrace::run
