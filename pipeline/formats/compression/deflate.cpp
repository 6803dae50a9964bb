#include <libdeflate.h>
#include <tiff.h>
#include <zlib.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/units.hpp"
#include "formats/compression/codec.hpp"

namespace millrace::formats {
namespace {

class DeflateDecoder final : public Decoder {
 public:
  Decoded decode(std::span<const std::byte> stream, std::span<std::byte> out) override {
    std::size_t bytes = 0;
    switch (libdeflate_zlib_decompress(state_.get(), stream.data(), stream.size(), out.data(),
                                       out.size(), &bytes)) {
      case LIBDEFLATE_SUCCESS:
        return {.bytes = static_cast<std::int64_t>(bytes)};
      case LIBDEFLATE_INSUFFICIENT_SPACE:
        return {.fault = Decoded::Fault::overlong};
      default:
        return {.fault = Decoded::Fault::corrupt};
    }
  }

 private:
  CodecState<libdeflate_decompressor, libdeflate_free_decompressor> state_{
      libdeflate_alloc_decompressor()};
};

/// This decoder uses zlib, because libdeflate takes only whole streams.
class DeflateStreamDecoder final : public StreamDecoder {
 public:
  explicit DeflateStreamDecoder(Feed& feed) : feed_(feed) {
    if (inflateInit(&state_) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  DeflateStreamDecoder(const DeflateStreamDecoder&) = delete;
  DeflateStreamDecoder& operator=(const DeflateStreamDecoder&) = delete;
  ~DeflateStreamDecoder() override { inflateEnd(&state_); }

  Decoded decode(std::span<std::byte> out) override {
    std::int64_t done = 0;
    while (done < std::ssize(out) && status_ == Z_OK) {
      if (state_.avail_in == 0) {
        const std::span<const std::byte> piece = feed_.next();
        state_.next_in = reinterpret_cast<Bytef*>(const_cast<std::byte*>(piece.data()));
        state_.avail_in = static_cast<uInt>(piece.size());
      }
      const std::int64_t wanted = std::min(std::ssize(out) - done, gib);
      state_.next_out = reinterpret_cast<Bytef*>(out.data() + done);
      state_.avail_out = static_cast<uInt>(wanted);
      status_ = inflate(&state_, Z_NO_FLUSH);
      done += wanted - state_.avail_out;
    }
    const bool is_sound = status_ == Z_OK || status_ == Z_STREAM_END;
    return is_sound ? Decoded{.bytes = done} : Decoded{.fault = Decoded::Fault::corrupt};
  }

 private:
  Feed& feed_;
  z_stream state_{};
  int status_ = Z_OK;
};

class DeflateEncoder final : public Encoder {
 public:
  explicit DeflateEncoder(int level) : state_(libdeflate_alloc_compressor(level)) {}

  std::int64_t encode(std::span<const std::byte> data, std::span<std::byte> out) override {
    const std::size_t bytes =
        libdeflate_zlib_compress(state_.get(), data.data(), data.size(), out.data(), out.size());
    ensure(bytes > 0, "a deflate stream fits its worst case");
    return static_cast<std::int64_t>(bytes);
  }

 private:
  CodecState<libdeflate_compressor, libdeflate_free_compressor> state_;
};

std::int64_t deflate_state_bytes(int level, std::int64_t /*data_bytes*/) {
  if (level == 1) {
    return 256 * kib;
  }
  return level < 10 ? 768 * kib : 10 * mib;
}

}  // namespace

const Decoding deflate_decoding{
    .name = "deflate",
    .best_ratio = 1032,
    .state_bytes = 32 * kib,
    .takes_predictor = true,
    .make = []() -> std::unique_ptr<Decoder> { return std::make_unique<DeflateDecoder>(); },
    .window_bytes = [](std::string_view) { return 32 * kib; },
    .make_stream = [](Feed& feed) -> std::unique_ptr<StreamDecoder> {
      return std::make_unique<DeflateStreamDecoder>(feed);
    },
};

const Encoding deflate_encoding{
    .name = "deflate",
    .tag_value = COMPRESSION_ADOBE_DEFLATE,
    .default_level = 1,
    .highest_level = 12,
    .worst_bytes =
        [](std::int64_t data_bytes) {
          return static_cast<std::int64_t>(libdeflate_zlib_compress_bound(nullptr, data_bytes));
        },
    .state_bytes = deflate_state_bytes,
    .make = [](int level) -> std::unique_ptr<Encoder> {
      return std::make_unique<DeflateEncoder>(level);
    },
};

}  // namespace millrace::formats
