#include "plan/decoding.hpp"

#include <algorithm>
#include <array>

#include "core/jpeg_scan.hpp"

namespace millrace::plan {
namespace {

/// One work-group decodes a whole stream of deflate or LZW, so a longer one would make a long
/// launch.
constexpr std::int64_t most_lossless_stream_bytes = 8 * mib;
/// The kernels count the blocks of a JPEG in an `int`, and a block can take as little as two bits.
constexpr std::int64_t most_jpeg_bytes = 384 * mib;
/// A launch has a row of work-groups for each piece.
constexpr std::int64_t most_pieces = 16'384;
constexpr std::int64_t wanted_batch_bytes = 96 * mib;

/// Rates in bytes of pixels a second, for photographs.
struct Rates {
  double of_core = 0;
  double of_group = 0;
};

Rates rates_of(StreamFormat::Codec codec) {
  constexpr std::array<Rates, 3> rates{{{2.5e8, 1.5e8}, {2.5e8, 2e8}, {4e8, 1.5e8}}};
  return rates.at(static_cast<std::size_t>(codec));
}

}  // namespace

std::optional<BlockFormat> decodable_format(const Store& store) {
  if (!store.layout.streams) {
    return std::nullopt;
  }
  const BlockFormat format{*store.layout.streams, store.layout.grid.block, store.bands, store.type};
  const std::int64_t jpeg_bytes = format.streams.whole_image_bytes > 0
                                      ? format.streams.whole_image_bytes
                                      : format.stream_bytes();
  const bool suits_kernels = format.is_jpeg() ? jpeg_bytes <= most_jpeg_bytes
                                              : format.stream_bytes() <= most_lossless_stream_bytes;
  return suits_kernels && format.pieces_per_block() <= most_pieces ? std::optional(format)
                                                                   : std::nullopt;
}

DecoderBuffers DecodedRead::buffers() const {
  const std::int64_t pieces = batch_blocks * format.pieces_per_block();
  const std::int64_t whole_bytes = format.streams.whole_image_bytes;
  const std::int64_t streams = whole_bytes > 0 ? 1 : pieces;
  // The rows of a JPEG's scratch reach to whole MCUs, and to those around them in a whole image.
  constexpr std::int64_t largest_mcu_px = 32;
  const std::int64_t rows = whole_bytes > 0
                                ? batch_blocks * format.block.height + 4 * largest_mcu_px
                                : round_up(format.streams.rows, 16);
  const std::int64_t scratch_bytes =
      format.is_jpeg() ? rows * round_up(format.block.width, largest_mcu_px) * format.streams.bands
                       : format.cells_bytes();
  // LZW makes noise longer by over a third.
  const std::int64_t quarters = format.streams.codec == StreamFormat::Codec::lzw ? 6 : 4;
  const std::int64_t data_bytes =
      whole_bytes > 0 ? whole_bytes : pieces * (format.stream_bytes() / 4 * quarters + kib);
  return {.cache_bytes = cache_blocks * format.block_bytes(),
          .scratch_bytes = streams * scratch_bytes,
          .sections = format.is_jpeg() ? data_bytes / jpeg_section_bytes + streams : 0,
          .pieces = pieces,
          .data_bytes = round_up(data_bytes, 4),
          .staging_bytes = std::min(data_bytes, mib)};
}

std::int64_t DecodedRead::device_bytes() const {
  const DecoderBuffers sizes = buffers();
  const std::int64_t record_bytes = stream_record_bytes + piece_record_bytes +
                                    (format.is_jpeg() ? std::int64_t{sizeof(JpegScan)} : 0);
  return samples_bytes + sizes.cache_bytes + sizes.scratch_bytes +
         sizes.sections * jpeg_section_record_bytes +
         batches * (sizes.pieces * record_bytes + sizes.data_bytes + 2 * sizes.staging_bytes);
}

std::int64_t DecodedRead::host_bytes() const {
  constexpr std::int64_t entry_bytes = 384;
  // Each stream's JpegScan is held once where it was found, and once for its upload.
  const bool has_scans = format.is_jpeg() && format.streams.whole_image_bytes == 0;
  const std::int64_t piece_bytes =
      entry_bytes + (has_scans ? 2 * std::int64_t{sizeof(JpegScan)} : 0);
  return cache_blocks * entry_bytes + batches * buffers().pieces * piece_bytes;
}

std::int64_t DecodedRead::largest_buffer_bytes() const {
  const DecoderBuffers sizes = buffers();
  return std::max({samples_bytes, sizes.cache_bytes, sizes.scratch_bytes, sizes.data_bytes,
                   sizes.sections * jpeg_section_record_bytes,
                   format.is_jpeg() ? sizes.pieces * std::int64_t{sizeof(JpegScan)}
                                    : sizes.pieces * stream_record_bytes});
}

std::int64_t wanted_batch_blocks(const BlockFormat& format, std::int64_t blocks) {
  return std::min({divide_up(wanted_batch_bytes, format.block_bytes()),
                   most_pieces / format.pieces_per_block(), blocks});
}

double host_decoding_s(const Store& store, std::int64_t blocks, const Limits& limits) {
  // The items of a batch decode side by side, even if each can use only one core.
  const std::int64_t items = std::max(limits.cores / limits.threads, 1);
  const std::int64_t cores =
      items * (store.layout.sequential ? 1 : std::min<std::int64_t>(limits.threads, blocks));
  return static_cast<double>(blocks * store.block_bytes()) /
         (static_cast<double>(cores) * rates_of(store.layout.streams.value().codec).of_core);
}

double device_decoding_s(const BlockFormat& format, std::int64_t blocks, std::int64_t batch_blocks,
                         const Limits& limits) {
  constexpr double setting_up_s = 2e-3;
  constexpr double batch_s = 3e-4;
  constexpr double piece_s = 5e-6;
  // A section of a JPEG stands for about this many bytes of pixels.
  constexpr std::int64_t section_pixel_bytes = 8 * jpeg_section_bytes;
  const std::int64_t batch_bytes = batch_blocks * format.block_bytes();
  const std::int64_t pieces = batch_blocks * format.pieces_per_block();
  const std::int64_t groups =
      std::min(format.is_jpeg() ? divide_up(batch_bytes, section_pixel_bytes) : pieces,
               2 * std::int64_t{limits.compute_units});
  const double kernels_s = static_cast<double>(batch_bytes) /
                           (static_cast<double>(groups) * rates_of(format.streams.codec).of_group);
  return setting_up_s + static_cast<double>(divide_up(blocks, batch_blocks)) *
                            (batch_s + static_cast<double>(pieces) * piece_s + kernels_s);
}

bool device_decodes_sooner(const Store& store, std::int64_t blocks, const Limits& limits) {
  const std::optional<BlockFormat> format = decodable_format(store);
  // A JPEG this short is mostly one colour. The host is then at its fastest, and the device may
  // have to read it in order.
  const std::int64_t whole_bytes = format ? format->streams.whole_image_bytes : 0;
  const bool is_nearly_blank = whole_bytes > 0 && whole_bytes < store.layout.grid.image.area() / 64;
  return format && blocks > 0 && !is_nearly_blank &&
         device_decoding_s(*format, blocks, wanted_batch_blocks(*format, blocks), limits) <
             host_decoding_s(store, blocks, limits);
}

}  // namespace millrace::plan
