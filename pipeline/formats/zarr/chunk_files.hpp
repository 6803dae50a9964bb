#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/zarr/array.hpp"
#include "storage/output_folder.hpp"

namespace millrace::formats::zarr {

/// What a part records of a finished file. A file of no bytes is absent.
struct FileDigest {
  std::int64_t bytes = 0;
  std::uint64_t crc = 0;  ///< Its CRC-32, which is computed only in a draft.

  bool operator==(const FileDigest&) const = default;
};

/// Puts encoded chunks into their files, each of which is a chunk or a shard. Thread-safe.
class ChunkFiles {
 public:
  explicit ChunkFiles(const storage::OutputFolder& folder) : folder_(folder) {}

  /// Takes each chunk of a file once. `stream` is empty if the chunk has only the fill value.
  /// Returns the file's digest once it is complete.
  std::optional<FileDigest> add(const std::string& key, const Array& array, const Shape& position,
                                std::span<const std::byte> stream);

  bool has_size(const std::string& key, std::int64_t bytes) const;
  /// Reads the whole file.
  bool has_content(const std::string& key, const FileDigest& digest) const;

 private:
  /// A shard that has yet to get some of its chunks.
  struct OpenShard {
    std::vector<std::uint64_t> index;
    std::int64_t chunks_left = 1;
    FileDigest digest;
  };

  FileDigest digest_of(std::span<const std::byte> bytes) const;
  /// Removes what an interrupted run has left of a file.
  void begin_file(const std::string& key) const;
  /// Returns the offset that the chunk gets in its shard.
  std::int64_t place_in_shard(const std::string& key, const Array& array, const Shape& position,
                              const FileDigest& chunk);
  std::optional<FileDigest> end_chunk_of_shard(const std::string& key);

  const storage::OutputFolder& folder_;
  std::mutex mutex_;
  std::map<std::string, OpenShard> shards_;
};

}  // namespace millrace::formats::zarr
