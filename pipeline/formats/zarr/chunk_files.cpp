#include "formats/zarr/chunk_files.hpp"

#include <libdeflate.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>

namespace millrace::formats::zarr {
namespace {

FileDigest followed_by(const FileDigest& first, const FileDigest& second) {
  return {first.bytes + second.bytes, crc32_combine(first.crc, second.crc, second.bytes)};
}

/// How many chunks of the array lie in the shard that holds `position`.
std::int64_t chunks_in_shard(const Array& array, const Shape& position) {
  const Shape& counts = array.sharding.value().chunks;
  std::int64_t chunks = 1;
  for (std::size_t dimension = 0; dimension < counts.size(); ++dimension) {
    const std::int64_t first = position[dimension] - position[dimension] % counts[dimension];
    chunks *= std::min(counts[dimension],
                       divide_up(array.shape[dimension], array.chunk[dimension]) - first);
  }
  return chunks;
}

}  // namespace

std::optional<FileDigest> ChunkFiles::add(const std::string& key, const Array& array,
                                          const Shape& position,
                                          std::span<const std::byte> stream) {
  const FileDigest chunk = digest_of(stream);
  std::int64_t offset = 0;
  if (array.sharding) {
    offset = place_in_shard(key, array, position, chunk);
  } else {
    begin_file(key);
  }
  if (!stream.empty()) {
    folder_.open(key).write(offset, stream);
  }
  return array.sharding ? end_chunk_of_shard(key) : chunk;
}

bool ChunkFiles::has_size(const std::string& key, std::int64_t bytes) const {
  std::error_code problem;
  const std::uintmax_t size = file_size(folder_.path_of(key), problem);
  return bytes == 0 ? problem == std::errc::no_such_file_or_directory : std::cmp_equal(size, bytes);
}

bool ChunkFiles::has_content(const std::string& key, const FileDigest& digest) const {
  if (!has_size(key, digest.bytes) || digest.bytes == 0) {
    return has_size(key, digest.bytes);
  }
  constexpr std::int64_t piece_bytes = 256 * kib;
  const storage::File file = storage::File::open_for_reading(folder_.path_of(key));
  FileDigest found;
  for (std::int64_t offset = 0; offset < digest.bytes; offset += piece_bytes) {
    const std::string piece = file.peek(offset, piece_bytes);
    found = followed_by(found, digest_of(std::as_bytes(std::span(piece))));
  }
  return found == digest;
}

FileDigest ChunkFiles::digest_of(std::span<const std::byte> bytes) const {
  return {std::ssize(bytes),
          folder_.is_draft() ? libdeflate_crc32(0, bytes.data(), bytes.size()) : 0};
}

void ChunkFiles::begin_file(const std::string& key) const {
  if (folder_.is_draft()) {
    unlink(folder_.path_of(key).c_str());
  }
}

std::int64_t ChunkFiles::place_in_shard(const std::string& key, const Array& array,
                                        const Shape& position, const FileDigest& chunk) {
  const std::scoped_lock lock(mutex_);
  if (!shards_.contains(key)) {
    begin_file(key);
    shards_[key] = {std::vector(2 * product_of(array.sharding.value().chunks), absent_chunk),
                    chunks_in_shard(array, position)};
  }
  OpenShard& shard = shards_[key];
  const std::int64_t offset = shard.digest.bytes;
  if (chunk.bytes > 0) {
    shard.index[2 * array.index_in_shard(position)] = offset;
    shard.index[2 * array.index_in_shard(position) + 1] = chunk.bytes;
    shard.digest = followed_by(shard.digest, chunk);
  }
  return offset;
}

std::optional<FileDigest> ChunkFiles::end_chunk_of_shard(const std::string& key) {
  std::unique_lock lock(mutex_);
  if (--shards_.at(key).chunks_left > 0) {
    return std::nullopt;
  }
  OpenShard shard = std::move(shards_.extract(key).mapped());
  lock.unlock();
  if (shard.digest.bytes > 0) {
    const storage::File file = folder_.open(key);
    const std::span index = std::as_bytes(std::span(shard.index));
    const std::uint32_t checksum = crc32c(index);
    for (const std::span<const std::byte> piece :
         {index, std::as_bytes(std::span<const std::uint32_t>(&checksum, 1))}) {
      file.write(shard.digest.bytes, piece);
      shard.digest = followed_by(shard.digest, digest_of(piece));
    }
  }
  return shard.digest;
}

}  // namespace millrace::formats::zarr
