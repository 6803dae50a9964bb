#include "formats/zarr/codecs.hpp"

#include <blosc.h>
#include <libdeflate.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <ranges>
#include <utility>

#include "core/error.hpp"
#include "core/units.hpp"

namespace millrace::formats::zarr {
namespace {

constexpr Decoded corrupt{.fault = Decoded::Fault::corrupt};

class BloscDecoder final : public Decoder {
 public:
  Decoded decode(std::span<const std::byte> stream, std::span<std::byte> out) override {
    // Blosc reads as far as its header says, so that must be checked first.
    std::size_t bytes = 0;
    if (blosc_cbuffer_validate(stream.data(), stream.size(), &bytes) != 0 || bytes > out.size()) {
      return corrupt;
    }
    const int result = blosc_decompress_ctx(stream.data(), out.data(), out.size(), 1);
    return result < 0 ? corrupt : Decoded{.bytes = result};
  }
};

class BloscEncoder final : public Encoder {
 public:
  BloscEncoder(int level, std::int64_t sample_bytes) : level_(level), sample_bytes_(sample_bytes) {}

  std::int64_t encode(std::span<const std::byte> data, std::span<std::byte> out) override {
    const int bytes = blosc_compress_ctx(level_, BLOSC_SHUFFLE, sample_bytes_, data.size(),
                                         data.data(), out.data(), out.size(), "zstd", 0, 1);
    ensure(bytes > 0, "Blosc compresses a chunk");
    return bytes;
  }

 private:
  int level_;
  std::int64_t sample_bytes_;
};

class GzipDecoder final : public Decoder {
 public:
  Decoded decode(std::span<const std::byte> stream, std::span<std::byte> out) override {
    std::size_t bytes = 0;
    const libdeflate_result result = libdeflate_gzip_decompress(
        state_.get(), stream.data(), stream.size(), out.data(), out.size(), &bytes);
    return result == LIBDEFLATE_SUCCESS ? Decoded{.bytes = static_cast<std::int64_t>(bytes)}
                                        : corrupt;
  }

 private:
  CodecState<libdeflate_decompressor, libdeflate_free_decompressor> state_{
      libdeflate_alloc_decompressor()};
};

class GzipEncoder final : public Encoder {
 public:
  explicit GzipEncoder(int level) : state_(libdeflate_alloc_compressor(level)) {}

  std::int64_t encode(std::span<const std::byte> data, std::span<std::byte> out) override {
    const std::size_t bytes =
        libdeflate_gzip_compress(state_.get(), data.data(), data.size(), out.data(), out.size());
    ensure(bytes > 0, "a chunk has room for its gzip stream");
    return static_cast<std::int64_t>(bytes);
  }

 private:
  CodecState<libdeflate_compressor, libdeflate_free_compressor> state_;
};

std::unique_ptr<Decoder> make_decoder(Codec codec) {
  if (codec == Codec::blosc) {
    return std::make_unique<BloscDecoder>();
  }
  if (codec == Codec::gzip) {
    return std::make_unique<GzipDecoder>();
  }
  return (codec == Codec::zlib ? deflate_decoding : zstd_decoding).make();
}

}  // namespace

std::uint32_t crc32c(std::span<const std::byte> bytes) {
  static constexpr auto table = [] {
    constexpr std::uint32_t castagnoli = 0x82F63B78;
    std::array<std::uint32_t, 256> entries{};
    for (std::uint32_t index = 0; index < entries.size(); ++index) {
      entries[index] = index;
      for (int bit = 0; bit < 8; ++bit) {
        entries[index] = (entries[index] >> 1) ^ (entries[index] % 2 * castagnoli);
      }
    }
    return entries;
  }();
  std::uint32_t sum = UINT32_MAX;
  for (const std::byte byte : bytes) {
    sum = table[(sum ^ std::to_integer<std::uint32_t>(byte)) % 256] ^ (sum >> 8);
  }
  return ~sum;
}

bool take_checksum(std::span<const std::byte>& bytes) {
  std::uint32_t stated = 0;
  if (bytes.size() < sizeof stated) {
    return false;
  }
  std::memcpy(&stated, bytes.last(sizeof stated).data(), sizeof stated);
  bytes = bytes.first(bytes.size() - sizeof stated);
  return stated == crc32c(bytes);
}

std::int64_t worst_bytes(std::int64_t decoded_bytes) {
  return decoded_bytes + decoded_bytes / 8 + 4 * kib;
}

ChunkDecoder::ChunkDecoder(std::vector<Codec> codecs) : codecs_(std::move(codecs)) {
  for (const Codec codec : codecs_) {
    if (codec != Codec::crc32c) {
      decompressor_ = make_decoder(codec);
    }
  }
}

bool ChunkDecoder::decode(std::span<const std::byte> stored, std::span<std::byte> out) {
  for (const Codec codec : std::views::reverse(codecs_)) {
    if (codec != Codec::crc32c) {
      const Decoded decoded = decompressor_->decode(stored, out);
      if (decoded.fault != Decoded::Fault::none) {
        return false;
      }
      stored = out.first(decoded.bytes);
    } else if (!take_checksum(stored)) {
      return false;
    }
  }
  if (std::ssize(stored) != std::ssize(out) - spare_bytes) {
    return false;
  }
  if (!decompressor_) {
    std::ranges::copy(stored, out.begin());
  }
  return true;
}

std::unique_ptr<Encoder> make_encoder(Codec codec, int level, std::int64_t sample_bytes) {
  if (codec == Codec::blosc) {
    return std::make_unique<BloscEncoder>(level, sample_bytes);
  }
  return codec == Codec::gzip ? std::make_unique<GzipEncoder>(level) : zstd_encoding.make(level);
}

std::int64_t encoder_bytes(Codec codec, int level, std::int64_t chunk_bytes) {
  if (codec == Codec::blosc) {
    // Blosc maps its levels to about every second one of zstd's, and works on blocks of up to 2
    // MiB.
    const std::int64_t block_bytes = std::min(chunk_bytes, 2 * mib);
    return zstd_encoding.state_bytes(2 * level, block_bytes) + 3 * block_bytes;
  }
  return (codec == Codec::gzip ? deflate_encoding : zstd_encoding).state_bytes(level, chunk_bytes);
}

}  // namespace millrace::formats::zarr
