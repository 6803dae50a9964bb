#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/codecs.hpp"
#include "core/units.hpp"
#include "plan/limits.hpp"
#include "plan/work.hpp"

// Which reads the device decodes, and the buffers that this needs. The tile cache of such a read
// lies on the device. Its blocks are decoded in batches, since a chunk has too few to occupy a GPU.
namespace millrace::plan {

/// A work-item reads one slice of a JPEG, and a work-group one section of slices.
constexpr std::int64_t jpeg_slice_bytes = 128;
constexpr std::int64_t jpeg_section_slices = 256;
constexpr std::int64_t jpeg_section_bytes = jpeg_slice_bytes * jpeg_section_slices;
/// The sizes of what the kernels keep for each section, stream and piece.
constexpr std::int64_t jpeg_section_record_bytes = 80 + 48 * jpeg_section_slices;
constexpr std::int64_t stream_record_bytes = 40;
constexpr std::int64_t piece_record_bytes = 16;
/// The rows that a work-item takes when it writes pixels to the cache, or copies them from there.
constexpr std::int64_t codec_item_rows = 8;

/// The blocks that a device decodes.
struct BlockFormat {
  StreamFormat streams;
  Size block;
  int bands = 1;
  SampleType type = SampleType::uint8;

  bool is_jpeg() const { return streams.codec == StreamFormat::Codec::jpeg; }
  std::int64_t pixel_bytes() const { return bands * traits(type).bytes; }
  std::int64_t block_bytes() const { return block.area() * pixel_bytes(); }
  std::int64_t stream_row_bytes() const { return block.width * streams.bands * traits(type).bytes; }
  std::int64_t stream_bytes() const { return streams.rows * stream_row_bytes(); }
  /// The scratch for a stream of deflate or LZW.
  std::int64_t cells_bytes() const { return 2 * round_up(stream_bytes(), 8); }
  std::int64_t pieces_per_block() const {
    return divide_up(block.height, streams.rows) * (bands / streams.bands);
  }
};

/// Returns nothing unless a device can decode the store's blocks.
std::optional<BlockFormat> decodable_format(const Store& store);

/// The sizes of a decoder's buffers. A block that finds no room in its batch is left to the host.
struct DecoderBuffers {
  std::int64_t cache_bytes = 0;
  std::int64_t scratch_bytes = 0;
  std::int64_t sections = 0;
  // Each batch in flight has its own buffers of the remaining sizes.
  std::int64_t pieces = 0;
  std::int64_t data_bytes = 0;
  std::int64_t staging_bytes = 0;  ///< There are two: one is read into while the other is uploaded.
};

/// A read whose blocks the device decodes. Its upload lists the offsets of a chunk's blocks in the
/// cache, and its samples are gathered from there to a buffer of their own.
struct DecodedRead {
  std::size_t upload = 0;  ///< Indexes Program::uploads.
  StoreId store = 0;
  BlockFormat format;
  std::int64_t batch_blocks = 1;
  int batches = 1;  ///< The most that are in flight.
  std::int64_t cache_blocks = 1;
  std::int64_t samples_bytes = 0;

  DecoderBuffers buffers() const;
  std::int64_t device_bytes() const;
  /// What the host keeps about the blocks in the cache and the pieces in flight.
  std::int64_t host_bytes() const;
  std::int64_t largest_buffer_bytes() const;
};

/// The blocks in a batch that occupies a GPU, or all of `blocks` if they are fewer.
std::int64_t wanted_batch_blocks(const BlockFormat& format, std::int64_t blocks);

/// Rough times for decoding `blocks` of a store. Like Speed, they have no effect on any pixel.
double host_decoding_s(const Store& store, std::int64_t blocks, const Limits& limits);
double device_decoding_s(const BlockFormat& format, std::int64_t blocks, std::int64_t batch_blocks,
                         const Limits& limits);

/// Whether a GPU with enough memory decodes those blocks sooner than the host.
bool device_decodes_sooner(const Store& store, std::int64_t blocks, const Limits& limits);

}  // namespace millrace::plan
