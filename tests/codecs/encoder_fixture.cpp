#include "tests/codecs/encoder_fixture.hpp"

#include <glib.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>

#include "formats/compression/codec.hpp"
#include "formats/tiff/rows.hpp"
#include "plan/codegen/codecs.hpp"
#include "plan/encoding.hpp"
#include "tests/support/catch.hpp"

namespace millrace::test {
namespace {

constexpr memory::Bytes plenty{8 * gib, 8 * gib};

job::DeviceChoice chosen_device() {
  using enum job::DeviceChoice::Kind;
  const char* variable = g_getenv("MILLRACE_TEST_DEVICE");
  const std::string name = variable ? variable : "cpu";
  if (name == "cpu" || name == "gpu") {
    return {name == "cpu" ? cpu : gpu};
  }
  return {listed, {std::stoi(name)}};
}

bool zlib_inflates(const ByteString& stream, const ByteString& expected) {
  ByteString inflated(expected.size());
  uLongf inflated_bytes = inflated.size();
  uLong stream_bytes = stream.size();
  const int status = uncompress2(reinterpret_cast<Bytef*>(inflated.data()), &inflated_bytes,
                                 reinterpret_cast<const Bytef*>(stream.data()), &stream_bytes);
  return status == Z_OK && stream_bytes == stream.size() && inflated_bytes == expected.size() &&
         inflated == expected;
}

bool libdeflate_inflates(const ByteString& stream, const ByteString& expected) {
  ByteString inflated(expected.size());
  const formats::Decoded decoded = formats::deflate_decoding.make()->decode(stream, inflated);
  return decoded.bytes == std::ssize(expected) && inflated == expected;
}

void check_tile(const EncodedTile& tile, const ByteString& predicted, const TileFormat& format) {
  if (tile.for_host) {
    REQUIRE((tile.bytes == predicted));
    return;
  }
  REQUIRE(zlib_inflates(tile.bytes, predicted));
  REQUIRE(libdeflate_inflates(tile.bytes, predicted));
  REQUIRE(std::ssize(tile.bytes) <= plan::worst_stream_bytes(format));
}

std::int64_t host_stream_bytes(const ByteString& predicted) {
  const formats::Encoding& encoding = formats::deflate_encoding;
  ByteString stream(encoding.worst_bytes(std::ssize(predicted)));
  return encoding.make(encoding.default_level)->encode(predicted, stream);
}

}  // namespace

device::Device& test_device() {
  // Never destroyed, since a driver may have shut down before static objects are.
  static auto* const opened =
      new device::Device(device::choose_devices(device::list_devices(), chosen_device()).front());
  return *opened;
}

EncoderFixture::EncoderFixture(const TileFormat& format, Size largest_chunk,
                               const EncoderOptions& options)
    : format_(format),
      grant_(governor_, plenty, plenty, ledger_, {}),
      allocator_(test_device().context(), test_device().buffer_pool(), grant_),
      queue_(allocator_.compute_queue()),
      encoder_(allocator_, test_device().compile(codegen::generate_encoder(format, options.sift)),
               format, largest_chunk, nullptr, options.group_items) {}

std::vector<EncodedTile> EncoderFixture::encode(const Picture& chunk) {
  constexpr std::int64_t canary_bytes = 256;
  constexpr std::byte canary{0xa5};
  const std::int64_t worst_bytes = plan::encoder_buffers(format_, chunk.info.size).packed_bytes;
  ByteString packed(worst_bytes + canary_bytes, canary);
  const std::vector<device::Buffer> buffers =
      allocator_.on_device({std::ssize(chunk.bytes), std::ssize(packed)}, "test");
  queue_.enqueueWriteBuffer(buffers[0].memory, CL_TRUE, 0, chunk.bytes.size(), chunk.bytes.data());
  queue_.enqueueWriteBuffer(buffers[1].memory, CL_TRUE, 0, packed.size(), packed.data());
  encoder_.enqueue(buffers[0], chunk.info.size, buffers[1]);
  queue_.enqueueReadBuffer(buffers[1].memory, CL_TRUE, 0, packed.size(), packed.data());
  REQUIRE(std::ranges::count(std::span(packed).last(canary_bytes), canary) == canary_bytes);

  const std::vector<PackedTile> index = read_index(packed, format_.tiles_in(chunk.info.size));
  REQUIRE(packed_bytes(index) <= worst_bytes);
  std::vector<EncodedTile> tiles;
  for (const PackedTile& entry : index) {
    const auto start = packed.begin() + entry.offset;
    tiles.push_back({{start, start + entry.bytes}, entry.for_host});
  }
  return tiles;
}

TileFormat format_of(const Picture& picture, Size tile) {
  return {tile, picture.info.bands, picture.info.type};
}

Picture part_of(const Picture& picture, Rect rect) {
  Picture part = Picture::blank(image_of(rect.size(), picture.info.bands, picture.info.type));
  const Rect inside = intersection(rect, Rect::of(picture.info.size));
  const std::int64_t pixel_bytes = picture.info.pixel_bytes();
  for (std::int64_t row = 0; row < inside.height; ++row) {
    std::memcpy(&part.bytes[row * rect.width * pixel_bytes],
                picture.view().row(inside.y + row) + inside.x * pixel_bytes,
                inside.width * pixel_bytes);
  }
  return part;
}

std::vector<ByteString> predicted_tiles(const Picture& picture, Size tile) {
  using enum Predictor;
  const SampleTraits& sample = traits(picture.info.type);
  const formats::tiff::RowFormat rows{tile.width, picture.info.bands, sample.bytes,
                                      sample.is_float ? floating_point : horizontal};
  formats::tiff::RowCoder coder(rows);
  std::vector<ByteString> tiles;
  for (std::int64_t y = 0; y < picture.info.size.height; y += tile.height) {
    for (std::int64_t x = 0; x < picture.info.size.width; x += tile.width) {
      const Picture padded = part_of(picture, {x, y, tile.width, tile.height});
      ByteString& predicted = tiles.emplace_back(padded.bytes.size());
      for (std::int64_t row = 0; row < tile.height; ++row) {
        coder.encode(padded.view().row(row), &predicted[row * rows.bytes()]);
      }
    }
  }
  return tiles;
}

std::vector<EncodedTile> deflate_and_check(const Picture& picture, Size tile,
                                           const EncoderOptions& options) {
  const TileFormat format = format_of(picture, tile);
  std::vector<EncodedTile> tiles =
      EncoderFixture(format, picture.info.size, options).encode(picture);
  const std::vector<ByteString> predicted = predicted_tiles(picture, tile);
  REQUIRE(tiles.size() == predicted.size());
  for (std::size_t index = 0; index < tiles.size(); ++index) {
    CAPTURE(index);
    REQUIRE((options.sift || !tiles[index].for_host));
    check_tile(tiles[index], predicted[index], format);
  }
  return tiles;
}

EncodedSizes encoded_sizes(const Picture& picture, Size tile) {
  const std::vector<ByteString> predicted = predicted_tiles(picture, tile);
  const std::vector<EncodedTile> plain = deflate_and_check(picture, tile);
  const std::vector<EncodedTile> sifted = deflate_and_check(picture, tile, {.sift = true});
  EncodedSizes sizes{.tiles = std::ssize(predicted)};
  for (std::size_t index = 0; index < predicted.size(); ++index) {
    const std::int64_t host_bytes = host_stream_bytes(predicted[index]);
    sizes.host += host_bytes;
    sizes.device += std::ssize(plain[index].bytes);
    sizes.automatic += sifted[index].for_host ? host_bytes : std::ssize(sifted[index].bytes);
    sizes.tiles_for_host += sifted[index].for_host ? 1 : 0;
  }
  return sizes;
}

}  // namespace millrace::test
