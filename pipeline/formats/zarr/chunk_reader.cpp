#include "formats/zarr/chunk_reader.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/pixel_view.hpp"

namespace millrace::formats::zarr {

ChunkReader::ChunkReader(storage::Location folder, const Array& array, std::int64_t most_indices)
    : folder_(std::move(folder)),
      array_(array),
      most_indices_(most_indices),
      decoder_(array.codecs) {}

std::int64_t ChunkReader::held_bytes(const Array& array, std::int64_t most_indices) {
  // A codec's own state is at most a few of Blosc's blocks.
  return array.chunk_bytes() + worst_bytes(array.chunk_bytes()) +
         std::min(2 * array.chunk_bytes(), 4 * mib) + 256 * kib +
         (array.sharding ? (most_indices + 1) * array.sharding->index_bytes() : 0);
}

std::span<std::byte> ChunkReader::buffer() {
  decoded_.resize(array_.chunk_bytes() + ChunkDecoder::spare_bytes);
  return std::span(decoded_).first(array_.chunk_bytes());
}

std::span<std::byte> ChunkReader::read(const Shape& position) {
  const std::string key = array_.key_of(position);
  const std::optional<storage::File> file = folder_.inside(key).open_if_present();
  if (!file) {
    return {};
  }
  const auto file_bytes = static_cast<std::uint64_t>(file->size_bytes());
  std::uint64_t offset = 0;
  std::uint64_t bytes = file_bytes;
  if (array_.sharding) {
    const std::vector<std::uint64_t>& index = index_of(key, *file);
    offset = index[2 * array_.index_in_shard(position)];
    bytes = index[2 * array_.index_in_shard(position) + 1];
    if (offset == absent_chunk && bytes == absent_chunk) {
      return {};
    }
  }
  const std::span<std::byte> samples = buffer();
  bool is_sound = offset <= file_bytes && bytes <= file_bytes - offset &&
                  std::cmp_less_equal(bytes, worst_bytes(std::ssize(samples)));
  if (is_sound) {
    stored_.resize(std::max(stored_.size(), bytes));
    file->read(static_cast<std::int64_t>(offset), std::span(stored_).first(bytes));
    is_sound = decoder_.decode(std::span(stored_).first(bytes), decoded_);
  }
  if (!is_sound) {
    file->fail("the chunk is damaged or cut short: it does not decode to {} bytes", samples.size());
  }
  if (array_.is_big_endian) {
    swap_bytes(samples, array_.sample_bytes);
  }
  return samples;
}

const std::vector<std::uint64_t>& ChunkReader::index_of(const std::string& key,
                                                        const storage::File& shard) {
  if (indices_.contains(key)) {
    return indices_[key];
  }
  const Sharding& sharding = array_.sharding.value();
  const std::int64_t bytes = sharding.index_bytes();
  if (shard.size_bytes() < bytes) {
    shard.fail_cut_off(bytes);
  }
  std::vector<std::uint64_t> index(2 * product_of(sharding.chunks));
  const std::span entries = std::as_writable_bytes(std::span(index));
  std::vector<std::byte> stored(bytes);
  shard.read(sharding.is_index_first ? 0 : shard.size_bytes() - bytes, stored);
  std::span<const std::byte> checked = stored;
  if (sharding.has_checksum && !take_checksum(checked)) {
    shard.fail("the shard is damaged or cut short: its index has the wrong checksum");
  }
  std::ranges::copy(checked, entries.begin());
  if (sharding.is_big_endian) {
    swap_bytes(entries, sizeof(std::uint64_t));
  }
  if (std::ssize(indices_) >= most_indices_) {
    indices_.clear();
  }
  return indices_[key] = std::move(index);
}

}  // namespace millrace::formats::zarr
