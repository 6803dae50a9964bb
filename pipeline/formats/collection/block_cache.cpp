#include "formats/collection/block_cache.hpp"

#include <algorithm>

namespace millrace::formats {
namespace {

/// With a few descriptors each, these fit well within a limit of 256.
constexpr std::size_t most_open_files = 32;

}  // namespace

void BlockCache::add_capacity(std::int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  spare_bytes_ += bytes;
  make_room();
}

void BlockCache::make_room() {
  for (; spare_bytes_ < 0 && !order_.empty(); order_.pop_back()) {
    spare_bytes_ += entries_.extract(order_.back()).mapped().bytes;
  }
}

void BlockCache::visit(std::size_t member, bool is_mask, const Rect& rect, const Visitor& visitor) {
  const Layer layer{member, is_mask};
  const Blocks blocks = blocks_of(layer);
  for (const std::int64_t index : blocks.grid.touching(rect)) {
    const Pixels pixels = block({layer, index}, blocks);
    const PixelView whole{pixels.get(), blocks.grid.rect(index), blocks.pixel_bytes,
                          blocks.grid.block.width * blocks.pixel_bytes};
    visitor(whole.subview(intersection(whole.rect, rect)));
  }
}

std::shared_ptr<const BlockSource> BlockCache::source_of(const Layer& layer) {
  std::unique_lock lock(mutex_);
  const auto found =
      std::ranges::find_if(open_, [&](const auto& each) { return each.first == layer; });
  if (found != open_.end()) {
    open_.splice(open_.begin(), open_, found);
    return found->second;
  }
  lock.unlock();
  std::shared_ptr<const BlockSource> source = files_->open(layer.first);
  if (layer.second) {
    source = source->open_mask();
  }
  lock.lock();
  open_.emplace_front(layer, source);
  open_.resize(std::min(open_.size(), most_open_files));
  return source;
}

BlockCache::Blocks BlockCache::blocks_of(const Layer& layer) const {
  const FileSet::File& file = files_->file(layer.first);
  return layer.second ? Blocks{file.mask_grid, 1}
                      : Blocks{file.grid, files_->header().info.pixel_bytes()};
}

BlockCache::Pixels BlockCache::block(const Key& key, const Blocks& blocks) {
  std::packaged_task<Pixels()> decoding;
  std::shared_future<Pixels> pixels;
  {
    const std::scoped_lock lock(mutex_);
    const auto [entry, is_new] = entries_.try_emplace(key);
    if (is_new) {
      decoding = std::packaged_task<Pixels()>([&] { return decode(key); });
      entry->second = {decoding.get_future(), blocks.grid.block.area() * blocks.pixel_bytes,
                       order_.insert(order_.begin(), key)};
      spare_bytes_ -= entry->second.bytes;
    }
    order_.splice(order_.begin(), order_, entry->second.in_order);
    pixels = entry->second.pixels;
    make_room();
  }
  if (decoding.valid()) {
    decoding();
  }
  return pixels.get();
}

BlockCache::Pixels BlockCache::decode(const Key& key) {
  const std::shared_ptr<const BlockSource> source = source_of(key.first);
  const Header& header = source->header();
  const std::int64_t count = header.layout.sequential ? header.layout.grid.count() : 1;
  const std::int64_t block_bytes = header.block_bytes();
  Pixels pixels(new std::byte[count * block_bytes]);
  const std::unique_ptr<BlockReader> reader = source->reader();
  for (std::int64_t nth = 0; nth < count; ++nth) {
    reader->read(key.second + nth, std::span(pixels.get() + nth * block_bytes, block_bytes));
  }
  return pixels;
}

}  // namespace millrace::formats
