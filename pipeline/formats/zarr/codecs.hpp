#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "formats/compression/codec.hpp"

namespace millrace::formats::zarr {

/// The codecs from bytes to bytes.
enum class Codec { blosc, gzip, zlib, zstd, crc32c };

std::uint32_t crc32c(std::span<const std::byte> bytes);
/// Removes the checksum from the end of `bytes`, and returns whether it was right.
bool take_checksum(std::span<const std::byte>& bytes);

/// The most bytes that a sound chunk of `decoded_bytes` has in any codec.
std::int64_t worst_bytes(std::int64_t decoded_bytes);

/// Undoes the codecs of an array, for one thread at a time.
class ChunkDecoder {
 public:
  /// `codecs` are in the order of encoding, and at most one of them compresses.
  explicit ChunkDecoder(std::vector<Codec> codecs);

  /// Fills `out`, which has four spare bytes after the chunk's. Returns false if the chunk is
  /// damaged, or has another size.
  bool decode(std::span<const std::byte> stored, std::span<std::byte> out);

  static constexpr std::int64_t spare_bytes = 4;

 private:
  std::vector<Codec> codecs_;
  std::unique_ptr<Decoder> decompressor_;
};

/// Makes a compressor. Blosc shuffles samples of `sample_bytes`, and compresses them with zstd.
std::unique_ptr<Encoder> make_encoder(Codec codec, int level, std::int64_t sample_bytes);

/// The most memory that such a compressor holds for itself.
std::int64_t encoder_bytes(Codec codec, int level, std::int64_t chunk_bytes);

}  // namespace millrace::formats::zarr
