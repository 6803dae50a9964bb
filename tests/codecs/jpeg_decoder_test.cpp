#include <algorithm>

#include "formats/jpeg/reader.hpp"
#include "tests/codecs/contents.hpp"
#include "tests/codecs/decoder_fixture.hpp"
#include "tests/codecs/streams.hpp"
#include "tests/support/catch.hpp"

namespace millrace::test {
namespace {

void check_jpegs(Size size, int bands, const LibjpegSettings& settings, std::int64_t group_items) {
  CAPTURE(size.width, size.height, bands, settings.quality, settings.restart_mcus,
          settings.luma_sampling.width, settings.luma_sampling.height);
  std::vector<ByteString> streams;
  for (const Picture& picture : varied_pictures(size, bands)) {
    streams.push_back(libjpeg_stream(picture, settings));
  }
  check_same_pixels(plain_format(StreamFormat::Codec::jpeg, size, bands), streams, group_items);
}

/// A JPEG that is one stream, in blocks of rows.
struct WholeJpeg {
  WholeJpeg(const ByteString& stream, const Grid& blocks)
      : file(file_of(stream)),
        grid(blocks),
        reader(formats::jpeg::make_reader(file, grid, 3)),
        fixture({formats::jpeg::stream_format(file).value(), grid.block, 3}, 3, 256) {}

  std::vector<Decoding> on_device(const std::vector<std::int64_t>& indices) {
    return fixture.decode(*reader, grid, indices);
  }

  std::vector<Decoding> on_host(const std::vector<std::int64_t>& indices) const {
    std::vector<Decoding> blocks;
    for (const std::int64_t index : indices) {
      ByteString pixels(grid.block.area() * 3);
      reader->read(index, pixels);
      pixels.resize(grid.rect(index).area() * 3);
      blocks.emplace_back(pixels);
    }
    return blocks;
  }

  storage::File file;
  Grid grid;
  std::unique_ptr<formats::BlockReader> reader;
  DecoderFixture fixture;
};

TEST_CASE("the device gives libjpeg's pixels for every subsampling and size") {
  const Size luma =
      GENERATE(Size{1, 1}, Size{2, 1}, Size{1, 2}, Size{2, 2}, Size{4, 1}, Size{1, 4}, Size{4, 2});
  for (const Size size :
       {Size{1, 1}, Size{4, 3}, Size{5, 2}, Size{16, 16}, Size{33, 18}, Size{98, 67}}) {
    check_jpegs(size, 3, {.luma_sampling = luma}, 256);
    check_jpegs(size, 1, {.luma_sampling = luma}, 256);
  }
}

TEST_CASE("chroma may have several blocks in an MCU, and colours may stay RGB") {
  check_jpegs({70, 45}, 3, {.luma_sampling = {2, 2}, .chroma_sampling = {1, 2}}, 256);
  check_jpegs({70, 45}, 3, {.luma_sampling = {2, 2}, .chroma_sampling = {2, 1}}, 256);
  check_jpegs({70, 45}, 3, {.luma_sampling = {2, 1}, .chroma_sampling = {2, 1}}, 256);
  check_jpegs({70, 45}, 3, {.keeps_rgb = true}, 256);
}

TEST_CASE("the device gives libjpeg's pixels for every quality, table and restart interval") {
  int count = 0;
  for (const int quality : {1, 30, 90, 100}) {
    for (const int restart_mcus : {0, 1, 7, 200}) {
      ++count;
      const Size luma = count % 5 < 2 ? Size{2, 2} : Size{1, 1};
      check_jpegs({301, 203}, 3, {quality, luma, {1, 1}, restart_mcus, count % 3 == 0},
                  count % 7 == 0 ? 37 : 256);
    }
  }
}

TEST_CASE("a page that is mostly blank, where no reader falls into step by itself, is decoded") {
  const Size size{4000, 3000};
  Picture page = Picture::blank(image_of(size, 3));
  const Picture text = Picture::noise(image_of({300, 40}, 3));
  copy_overlap(PixelView::tight(text.view().data, {1000, 2000, 300, 40}, 3), page.view());
  check_same_pixels(plain_format(StreamFormat::Codec::jpeg, size, 3),
                    {libjpeg_stream(page), libjpeg_stream(page, {.optimises = true}),
                     libjpeg_stream(page, {.luma_sampling = {2, 2}, .restart_mcus = 999})},
                    256);
}

TEST_CASE("one JPEG is decoded in any blocks of rows, whatever follows its end") {
  const Size size{403, 407};
  const LibjpegSettings settings{.quality = 95,
                                 .luma_sampling = GENERATE(Size{1, 1}, Size{2, 2}),
                                 .restart_mcus = GENERATE(0, 5)};
  ByteString stream = libjpeg_stream(Picture::noise(image_of(size, 3)), settings);
  stream.resize(stream.size() + 70'000);
  WholeJpeg jpeg(stream, {size, {size.width, GENERATE(16, 43)}});
  const std::int64_t last = jpeg.grid.count() - 1;
  for (const std::vector<std::int64_t>& batch :
       {std::vector<std::int64_t>{0, 1}, {2}, {4, 5, 6}, {last - 1, last}}) {
    CAPTURE(batch);
    REQUIRE((jpeg.on_device(batch) == jpeg.on_host(batch)));
  }
}

TEST_CASE("damage above the wanted rows of a JPEG is not passed over") {
  const Size size{403, 407};
  ByteString stream = libjpeg_stream(grainy(image_of(size, 3)), {.restart_mcus = 5});
  const std::array second_restart{std::byte{0xFF}, std::byte{0xD1}};
  std::ranges::search(stream, second_restart)[1] = std::byte{0xD5};
  WholeJpeg jpeg(stream, {size, {size.width, 16}});
  REQUIRE_FALSE(jpeg.on_device({20}).front().has_value());
  REQUIRE_THROWS(jpeg.on_host({20}));
}

TEST_CASE("a progressive JPEG, or one sampled in threes, is not offered to the device") {
  const Picture picture = grainy(image_of({40, 30}, 3));
  const auto is_offered = [&](const LibjpegSettings& settings) {
    return formats::jpeg::stream_format(file_of(libjpeg_stream(picture, settings))).has_value();
  };
  REQUIRE(is_offered({}));
  REQUIRE_FALSE(is_offered({.is_progressive = true}));
  REQUIRE_FALSE(is_offered({.luma_sampling = {3, 1}}));
}

TEST_CASE("every path of the JPEG decoder runs on a few small streams", "[oclgrind]") {
  const Picture picture = Picture::noise(image_of({35, 19}, 3));
  check_same_pixels(plain_format(StreamFormat::Codec::jpeg, picture.info.size, 3),
                    {libjpeg_stream(picture, {.quality = 98}),
                     libjpeg_stream(picture, {.luma_sampling = {2, 2}, .restart_mcus = 2})},
                    19);
}

}  // namespace
}  // namespace millrace::test
