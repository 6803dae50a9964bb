#pragma once

#include <cstdint>
#include <optional>

#include "core/geometry.hpp"
#include "core/sample_type.hpp"

// How a format describes its compressed blocks, so that a device can decode or encode them.
namespace millrace {

/// Where a codec runs. `automatic` uses a GPU wherever that is faster.
enum class CodecChoice { automatic, host, device };

/// The codecs that a device has. The decoders are in the order of StreamFormat::Codec.
enum class DeviceCodec { inflate, lzw_decoder, jpeg_decoder, deflate, jpeg_encoder };

/// The values of TIFF's Predictor tag.
enum class Predictor : std::uint16_t { none = 1, horizontal = 2, floating_point = 3 };

/// The compressed streams that hold the blocks of a source. A stream is as wide as a block.
struct StreamFormat {
  enum class Codec { deflate, lzw, jpeg };

  Codec codec = Codec::deflate;
  /// The most rows of a stream. A block has one or more streams, unless a stream is the whole
  /// image.
  std::int64_t rows = 0;
  int bands = 1;  ///< The bands of one stream. If the image has more, they are in further streams.
  Predictor predictor = Predictor::none;
  bool is_swapped = false;  ///< Samples have their highest byte first.
  /// If one stream is the whole image, this is at least its length. Otherwise it is 0.
  std::int64_t whole_image_bytes = 0;

  DeviceCodec decoder() const { return static_cast<DeviceCodec>(codec); }
  bool operator==(const StreamFormat&) const = default;
};

/// How pixels of 8 bits are encoded as JPEG.
struct JpegSettings {
  int quality = 90;
  bool is_ycbcr = false;  ///< The three bands are RGB, and are stored as YCbCr.
  int subsampling = 1;    ///< The side of the square of pixels that share a chroma sample: 1 or 2.
  /// The tiles are the restart intervals of one file, so they have the standard Huffman tables, and
  /// the last is not padded. Otherwise each tile is a stream with tables of its own.
  bool is_one_file = false;

  bool operator==(const JpegSettings&) const = default;
};

/// The tiles that a device encodes.
struct TileFormat {
  Size tile;
  int bands = 1;
  SampleType type = SampleType::uint8;
  /// If this is empty, tiles are deflated: integers with TIFF's predictor 2, and floats with 3.
  std::optional<JpegSettings> jpeg;
  /// Each band of a tile is instead a gzip stream of its own, with no predictor.
  bool is_gzip = false;

  std::int64_t pixel_bytes() const { return bands * traits(type).bytes; }
  std::int64_t tile_bytes() const { return tile.area() * pixel_bytes(); }
  /// The number of tiles in a chunk, including partial tiles at its edges.
  std::int64_t tiles_in(Size chunk) const {
    return divide_up(chunk.width, tile.width) * divide_up(chunk.height, tile.height);
  }
  int streams_per_tile() const { return is_gzip ? bands : 1; }
  std::int64_t streams_in(Size chunk) const { return tiles_in(chunk) * streams_per_tile(); }
  /// The bytes of one stream before it is encoded.
  std::int64_t stream_bytes() const { return tile_bytes() / streams_per_tile(); }
  bool operator==(const TileFormat&) const = default;
};

}  // namespace millrace
