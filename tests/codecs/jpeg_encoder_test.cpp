#include <algorithm>

#include "formats/jpeg/encoder.hpp"
#include "tests/codecs/contents.hpp"
#include "tests/codecs/decoder_fixture.hpp"
#include "tests/codecs/streams.hpp"
#include "tests/support/catch.hpp"

namespace millrace::test {
namespace {

ByteString copy_of(std::span<const std::byte> bytes) {
  return {bytes.begin(), bytes.end()};
}

/// The tile at `rect`, with the picture's last column and last row repeated beyond them.
Picture padded_tile(const Picture& picture, const Rect& rect) {
  const auto [width, height] = picture.info.size;
  return painted(image_of(rect.size(), picture.info.bands), [&](std::int64_t x, std::int64_t y,
                                                                int band) {
    const std::byte* row = picture.view().row(std::min(rect.y + y, height - 1));
    return std::to_integer<int>(row[std::min(rect.x + x, width - 1) * picture.info.bands + band]);
  });
}

/// Checks that each tile decodes to the pixels of libjpeg's own, and is hardly longer.
void check_tiles(const Picture& picture, Size tile, int quality, std::int64_t group_items) {
  const int bands = picture.info.bands;
  const JpegSettings settings = formats::jpeg::settings_for(quality, bands == 3, false);
  const std::vector<EncodedTile> tiles =
      EncoderFixture({.tile = tile, .bands = bands, .jpeg = settings}, picture.info.size,
                     {.group_items = group_items})
          .encode(picture);
  const Grid grid{picture.info.size, tile};
  const plan::BlockFormat format = plain_format(StreamFormat::Codec::jpeg, tile, bands);
  formats::jpeg::Encoder encoder(settings, tile, bands);
  REQUIRE(std::ssize(tiles) == grid.count());
  for (std::int64_t index = 0; index < grid.count(); ++index) {
    CAPTURE(bands, quality, index);
    const Rect rect = grid.rect(index);
    const Picture padded = padded_tile(picture, {rect.x, rect.y, tile.width, tile.height});
    const ByteString by_host = copy_of(encoder.encode(padded.view()));
    if (tiles[index].for_host) {
      REQUIRE(by_host.size() > padded.bytes.size());
      REQUIRE((tiles[index].bytes == padded.bytes));
      continue;
    }
    const ByteString by_device = copy_of(encoder.complete(tiles[index].bytes));
    const Decoding expected = decode_on_host(format, by_host);
    REQUIRE(expected.has_value());
    REQUIRE((decode_on_host(format, by_device) == expected));
    // Codes of the same lengths may need a few more stuffed bytes.
    REQUIRE(by_device.size() <= by_host.size() + by_host.size() / 50 + 8);
  }
}

TEST_CASE("a JPEG tile from the device decodes to the pixels of libjpeg's") {
  const int bands = GENERATE(1, 3);
  for (const int quality : {1, 50, 89, 90, 100}) {
    for (const Picture& picture : varied_pictures({150, 101}, bands)) {
      check_tiles(picture, {96, 64}, quality, quality == 50 ? 37 : 256);
    }
  }
}

TEST_CASE("noise that JPEG would enlarge goes to the host as it is") {
  const Picture noise = random_bytes(image_of({64, 64}));
  const TileFormat format{.tile = {64, 64}, .jpeg = JpegSettings{100}};
  REQUIRE(EncoderFixture(format, {64, 64}).encode(noise).front().for_host);
}

TEST_CASE("the device's restart intervals join to the pixels of one stream from libjpeg") {
  const Size size = GENERATE(Size{1, 1}, Size{64, 64}, Size{77, 70}, Size{130, 37});
  const int bands = GENERATE(1, 3);
  const int quality = GENERATE(3, 80, 92);
  CAPTURE(size.width, bands, quality);
  const Picture picture = grainy(image_of(size, bands));
  const JpegSettings settings = formats::jpeg::settings_for(quality, bands == 3, true);
  const Grid grid{size, smaller(size, {size.width, 32})};
  const std::vector<EncodedTile> tiles =
      EncoderFixture({.tile = grid.block, .bands = bands, .jpeg = settings}, size,
                     {.group_items = 256})
          .encode(picture);

  formats::jpeg::Encoder encoder(settings, grid.block, bands);
  ByteString file = copy_of(encoder.file_header(size.height));
  for (std::int64_t index = 0; index < grid.count(); ++index) {
    const std::span<const std::byte> data =
        tiles[index].for_host ? encoder.encode_interval(picture.view().subview(grid.rect(index)))
                              : std::span(tiles[index].bytes).subspan(sizeof(JpegHuffmanTables));
    REQUIRE(tiles[index].for_host == (size.area() == 1));
    file.insert(file.end(), data.begin(), data.end());
    file.push_back(std::byte{0xFF});
    file.push_back(static_cast<std::byte>(index == grid.count() - 1 ? 0xD9 : 0xD0 + index));
  }
  const plan::BlockFormat format = plain_format(StreamFormat::Codec::jpeg, size, bands);
  const Size sampling{settings.subsampling, settings.subsampling};
  const Decoding expected = decode_on_host(format, libjpeg_stream(picture, {quality, sampling}));
  REQUIRE(expected.has_value());
  REQUIRE((decode_on_host(format, file) == expected));
}

TEST_CASE("every path of the JPEG encoder runs on a few small tiles", "[oclgrind]") {
  check_tiles(grainy(image_of({40, 13}, 3)), {32, 16}, 75, 19);
  check_tiles(random_bytes(image_of({16, 16})), {16, 16}, 100, 19);
}

}  // namespace
}  // namespace millrace::test
