#include <algorithm>

#include "formats/tiff/rows.hpp"
#include "tests/codecs/contents.hpp"
#include "tests/codecs/decoder_fixture.hpp"
#include "tests/codecs/streams.hpp"
#include "tests/support/catch.hpp"

namespace millrace::test {
namespace {

using Codec = StreamFormat::Codec;

std::vector<ByteString> streams_of(const std::vector<ByteString>& contents,
                                   const std::function<ByteString(const ByteString&)>& encode) {
  std::vector<ByteString> streams;
  std::ranges::transform(contents, std::back_inserter(streams), encode);
  return streams;
}

ByteString lzw_stream(const ByteString& content) {
  return own_stream(formats::lzw_encoding, content);
}

TEST_CASE("the device inflates every level and kind of block that zlib writes") {
  const Size block{331, 301};
  const std::vector<ByteString> contents = varied_contents(block.area());
  std::vector<ZlibSettings> all{{.strategy = Z_FIXED},   {.strategy = Z_HUFFMAN_ONLY},
                                {.strategy = Z_RLE},     {.strategy = Z_FILTERED},
                                {.memory_level = 4},     {.memory_level = 9},
                                {.flush = Z_SYNC_FLUSH}, {.flush = Z_PARTIAL_FLUSH},
                                {.flush = Z_FULL_FLUSH}, {.flush = Z_BLOCK}};
  for (int level = 0; level <= 9; ++level) {
    all.push_back({level});
  }
  for (const ZlibSettings& settings : all) {
    CAPTURE(settings.level, settings.strategy, settings.memory_level, settings.flush);
    const auto encode = [&](const ByteString& content) { return zlib_stream(content, settings); };
    check_same_pixels(plain_format(Codec::deflate, block), streams_of(contents, encode), 256);
  }
}

TEST_CASE("the device inflates every level of libdeflate, in work-groups of any size") {
  const Size block{331, 301};
  const std::vector<ByteString> contents = varied_contents(block.area());
  for (int level = 1; level <= formats::deflate_encoding.highest_level; ++level) {
    CAPTURE(level);
    const auto encode = [&](const ByteString& content) {
      return own_stream(formats::deflate_encoding, content, level);
    };
    check_same_pixels(plain_format(Codec::deflate, block), streams_of(contents, encode),
                      std::array{256, 37, 1}.at(level % 3));
  }
}

TEST_CASE("the device inflates what it has deflated") {
  const Size tile{256, 272};
  const Picture picture = Picture::noise(image_of(tile));
  check_same_pixels(plain_format(Codec::deflate, tile), {deflate_and_check(picture, tile)[0].bytes},
                    256);
}

TEST_CASE("the device decodes LZW in work-groups of any size") {
  const Size block{331, 301};
  check_same_pixels(plain_format(Codec::lzw, block),
                    streams_of(varied_contents(block.area()), lzw_stream), GENERATE(256, 37, 1));
}

TEST_CASE("an LZW stream may end at any width of code") {
  const ByteString noise = varied_contents(4200)[1];
  for (const std::int64_t around : {3, 255, 770, 1815, 3950}) {
    for (std::int64_t bytes = around - 2; bytes < around + 12; ++bytes) {
      CAPTURE(bytes);
      check_same_pixels(plain_format(Codec::lzw, {bytes, 1}),
                        {lzw_stream({noise.begin(), noise.begin() + bytes})}, 256);
    }
  }
}

TEST_CASE("the device undoes each predictor and byte order as the host does") {
  const Size block{37, 11};
  const int bands = GENERATE(1, 3, 5);
  const bool is_swapped = GENERATE(false, true);
  for (const SampleTraits& sample : sample_types()) {
    for (const Predictor predictor :
         {Predictor::none, Predictor::horizontal, Predictor::floating_point}) {
      if (predictor == Predictor::floating_point && !sample.is_float) {
        continue;
      }
      CAPTURE(sample.name, predictor, bands, is_swapped);
      Picture picture = random_bytes(image_of(block, bands, sample.type));
      const ByteString stream = zlib_stream(picture.bytes);
      formats::tiff::RowCoder rows({block.width, bands, sample.bytes, predictor, is_swapped});
      for (std::int64_t row = 0; row < block.height; ++row) {
        rows.decode(picture.view().row(row));
      }
      const StreamFormat streams{Codec::deflate, block.height, bands, predictor, is_swapped};
      DecoderFixture fixture({streams, block, bands, sample.type}, 1, 256);
      REQUIRE((fixture.decode({stream}).front() == picture.bytes));
    }
  }
}

TEST_CASE("a stream with too few bytes or too many is refused, and its neighbours are not") {
  const Codec codec = GENERATE(Codec::deflate, Codec::lzw);
  const ByteString content = varied_contents(5001)[2];
  std::vector<ByteString> streams;
  for (const std::int64_t bytes : {5000, 4999, 5000, 5001, 5000}) {
    const ByteString part(content.begin(), content.begin() + bytes);
    streams.push_back(codec == Codec::lzw ? lzw_stream(part) : zlib_stream(part));
  }
  const Decoding whole = ByteString(content.begin(), content.begin() + 5000);
  REQUIRE((DecoderFixture(plain_format(codec, {100, 50}), 5, 256).decode(streams) ==
           std::vector<Decoding>{whole, {}, whole, {}, whole}));
}

TEST_CASE("a stream that would keep the device for long is left to the host") {
  const Size block{100, 100};
  ByteString stream = zlib_stream(ByteString(block.area()));
  const std::array empty_stored_block{0x00, 0x00, 0x00, 0xFF, 0xFF};
  for (int count = 0; count < 500; ++count) {
    std::ranges::transform(empty_stored_block, std::inserter(stream, stream.begin() + 2),
                           [](int byte) { return static_cast<std::byte>(byte); });
  }
  const plan::BlockFormat format = plain_format(Codec::deflate, block);
  REQUIRE(decode_on_host(format, stream).has_value());
  REQUIRE_FALSE(DecoderFixture(format, 1, 256).decode({stream}).front().has_value());
}

TEST_CASE("every path of the lossless decoders runs on a few small streams", "[oclgrind]") {
  const Size block{75, 60};
  const std::vector<ByteString> contents = varied_contents(block.area());
  check_same_pixels(plain_format(Codec::deflate, block),
                    {zlib_stream(contents.back(), {.flush = Z_SYNC_FLUSH}),
                     zlib_stream(contents[0], {.strategy = Z_FIXED}), zlib_stream(contents[1])},
                    19);
  check_same_pixels(plain_format(Codec::lzw, block),
                    {lzw_stream(contents[1]), lzw_stream(contents[0])}, 19);
}

}  // namespace
}  // namespace millrace::test
