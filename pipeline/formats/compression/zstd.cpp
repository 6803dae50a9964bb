#include <tiff.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <bit>

#include "core/error.hpp"
#include "core/units.hpp"
#include "formats/compression/codec.hpp"

namespace millrace::formats {
namespace {

class ZstdDecoder final : public Decoder {
 public:
  Decoded decode(std::span<const std::byte> stream, std::span<std::byte> out) override {
    // Padding may follow the frame.
    const std::size_t frame_bytes = ZSTD_findFrameCompressedSize(stream.data(), stream.size());
    if (ZSTD_isError(frame_bytes) != 0) {
      return {.fault = Decoded::Fault::corrupt};
    }
    const std::size_t result =
        ZSTD_decompressDCtx(state_.get(), out.data(), out.size(), stream.data(), frame_bytes);
    switch (ZSTD_getErrorCode(result)) {
      case ZSTD_error_no_error:
        return {.bytes = static_cast<std::int64_t>(result)};
      case ZSTD_error_dstSize_tooSmall:
        return {.fault = Decoded::Fault::overlong};
      default:
        return {.fault = Decoded::Fault::corrupt};
    }
  }

 private:
  CodecState<ZSTD_DCtx, ZSTD_freeDCtx> state_{ZSTD_createDCtx()};
};

class ZstdStreamDecoder final : public StreamDecoder {
 public:
  explicit ZstdStreamDecoder(Feed& feed) : feed_(feed) {}

  Decoded decode(std::span<std::byte> out) override {
    ZSTD_outBuffer output{out.data(), out.size(), 0};
    while (output.pos < output.size && !has_ended_) {
      if (input_.pos == input_.size) {
        const std::span<const std::byte> piece = feed_.next();
        input_ = {piece.data(), piece.size(), 0};
      }
      const std::size_t done_before = output.pos;
      const std::size_t result = ZSTD_decompressStream(state_.get(), &output, &input_);
      has_ended_ = result == 0;
      const bool is_cut_off = !has_ended_ && input_.size == 0 && output.pos == done_before;
      if (ZSTD_isError(result) != 0 || is_cut_off) {
        return {.fault = Decoded::Fault::corrupt};
      }
    }
    return {.bytes = static_cast<std::int64_t>(output.pos)};
  }

 private:
  Feed& feed_;
  CodecState<ZSTD_DCtx, ZSTD_freeDCtx> state_{ZSTD_createDCtx()};
  ZSTD_inBuffer input_{};
  bool has_ended_ = false;
};

/// Reads the window size from the frame's header (RFC 8878), since zstd's stable interface does not
/// report it.
std::int64_t zstd_window_bytes(std::string_view start) {
  constexpr std::int64_t largest_window_bytes = 128 * mib;  // zstd refuses more.
  constexpr std::int64_t buffers_bytes = 2 * ZSTD_BLOCKSIZE_MAX;
  constexpr int single_segment_flag = 0x20;
  if (start.size() < 6 || (start[4] & single_segment_flag) != 0) {
    return largest_window_bytes + buffers_bytes;
  }
  const int descriptor = static_cast<unsigned char>(start[5]);
  const std::int64_t base_bytes = kib << (descriptor / 8);
  return std::min(base_bytes + base_bytes / 8 * (descriptor % 8), largest_window_bytes) +
         buffers_bytes;
}

class ZstdEncoder final : public Encoder {
 public:
  explicit ZstdEncoder(int level) : state_(ZSTD_createCCtx()) {
    checked(ZSTD_CCtx_setParameter(state_.get(), ZSTD_c_compressionLevel, level));
    checked(ZSTD_CCtx_setParameter(state_.get(), ZSTD_c_checksumFlag, 1));
  }

  std::int64_t encode(std::span<const std::byte> data, std::span<std::byte> out) override {
    return checked(ZSTD_compress2(state_.get(), out.data(), out.size(), data.data(), data.size()));
  }

 private:
  static std::int64_t checked(std::size_t result) {
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation) {
      throw std::bad_alloc();
    }
    ensure(ZSTD_isError(result) == 0, "zstd accepts its level and its room");
    return static_cast<std::int64_t>(result);
  }

  CodecState<ZSTD_CCtx, ZSTD_freeCCtx> state_;
};

/// Estimates the encoder's memory, which zstd's stable interface does not report. The match tables
/// take up to 16 bytes for each byte of the window, and less at the lower levels.
std::int64_t zstd_state_bytes(int level, std::int64_t data_bytes) {
  const auto window_bytes = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(data_bytes));
  std::int64_t largest_tables_bytes = 768 * mib;
  if (level <= 3) {
    largest_tables_bytes = mib;
  } else if (level <= 9) {
    largest_tables_bytes = 16 * mib;
  } else if (level <= 19) {
    largest_tables_bytes = 96 * mib;
  }
  const std::int64_t other_bytes = level <= 3 ? 640 * kib : 2 * mib;
  return std::min(16 * window_bytes, largest_tables_bytes) + other_bytes;
}

}  // namespace

const Decoding zstd_decoding{
    .name = "zstd",
    .best_ratio = ZSTD_BLOCKSIZE_MAX / 4,
    .state_bytes = 256 * kib,
    .takes_predictor = true,
    .make = []() -> std::unique_ptr<Decoder> { return std::make_unique<ZstdDecoder>(); },
    .window_bytes = zstd_window_bytes,
    .make_stream = [](Feed& feed) -> std::unique_ptr<StreamDecoder> {
      return std::make_unique<ZstdStreamDecoder>(feed);
    },
};

const Encoding zstd_encoding{
    .name = "zstd",
    .tag_value = COMPRESSION_ZSTD,
    .default_level = 1,
    .highest_level = 22,
    .worst_bytes =
        [](std::int64_t data_bytes) {
          return static_cast<std::int64_t>(ZSTD_compressBound(data_bytes));
        },
    .state_bytes = zstd_state_bytes,
    .make = [](int level) -> std::unique_ptr<Encoder> {
      return std::make_unique<ZstdEncoder>(level);
    },
};

}  // namespace millrace::formats
