#include "tests/codecs/streams.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <functional>
#include <random>

#include "formats/jpeg/library.hpp"
#include "tests/codecs/contents.hpp"
#include "tests/support/catch.hpp"

namespace millrace::test {

std::vector<ByteString> varied_contents(std::int64_t bytes) {
  std::mt19937 random(Catch::rngSeed());
  const auto earlier = [](const ByteString& before, std::size_t distance) {
    return before.size() < distance ? 0 : std::to_integer<int>(before[before.size() - distance]);
  };
  const std::vector<std::function<std::uint64_t(const ByteString&)>> kinds{
      [](const ByteString&) { return 7; },
      [&](const ByteString&) { return random(); },
      [&](const ByteString&) { return random() % 9 + random() % 9 - 8; },
      [&](const ByteString& before) { return random() % 23 == 0 ? random() : earlier(before, 37); },
      [&](const ByteString&) { return std::countr_zero(random()) * 11; },
      [&](const ByteString& before) {
        return before.size() < 32'768 ? random() % 40 + random() % 40 : earlier(before, 32'768);
      }};
  std::vector<ByteString> contents(kinds.size() + 1);
  for (std::int64_t index = 0; index < bytes; ++index) {
    for (std::size_t kind = 0; kind < contents.size(); ++kind) {
      const std::size_t used = kind < kinds.size() ? kind : index * kinds.size() / bytes;
      contents[kind].push_back(static_cast<std::byte>(kinds[used](contents[kind])));
    }
  }
  return contents;
}

ByteString zlib_stream(const ByteString& content, const ZlibSettings& settings) {
  z_stream state{};
  REQUIRE(deflateInit2(&state, settings.level, Z_DEFLATED, MAX_WBITS, settings.memory_level,
                       settings.strategy) == Z_OK);
  ByteString input = content;
  ByteString stream(2 * content.size() + kib);
  state.next_in = reinterpret_cast<Bytef*>(input.data());
  state.next_out = reinterpret_cast<Bytef*>(stream.data());
  state.avail_out = static_cast<uInt>(stream.size());
  for (std::size_t third = 1; third <= 3; ++third) {
    state.avail_in = static_cast<uInt>(content.size() * third / 3 - state.total_in);
    deflate(&state, settings.flush);
  }
  REQUIRE(deflate(&state, Z_FINISH) == Z_STREAM_END);
  stream.resize(state.total_out);
  deflateEnd(&state);
  return stream;
}

ByteString own_stream(const formats::Encoding& encoding, const ByteString& content, int level) {
  ByteString stream(encoding.worst_bytes(std::ssize(content)));
  stream.resize(encoding.make(level)->encode(content, stream));
  return stream;
}

ByteString libjpeg_stream(const Picture& picture, const LibjpegSettings& settings) {
  jpeg_error_mgr errors{};
  jpeg_compress_struct codec{.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&codec);
  ByteString stream(4 * picture.bytes.size() + 16 * kib);
  auto* data = reinterpret_cast<unsigned char*>(stream.data());
  unsigned long bytes = stream.size();  // NOLINT(google-runtime-int)
  jpeg_mem_dest(&codec, &data, &bytes);
  codec.image_width = static_cast<JDIMENSION>(picture.info.size.width);
  codec.image_height = static_cast<JDIMENSION>(picture.info.size.height);
  codec.input_components = picture.info.bands;
  codec.in_color_space = picture.info.bands == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&codec);
  if (settings.keeps_rgb) {
    jpeg_set_colorspace(&codec, JCS_RGB);
  }
  jpeg_set_quality(&codec, settings.quality, TRUE);
  for (int index = 0; index < codec.num_components; ++index) {
    const Size sampling = index == 0 ? settings.luma_sampling : settings.chroma_sampling;
    codec.comp_info[index].h_samp_factor = static_cast<int>(sampling.width);
    codec.comp_info[index].v_samp_factor = static_cast<int>(sampling.height);
  }
  codec.restart_interval = settings.restart_mcus;
  codec.optimize_coding = settings.optimises ? TRUE : FALSE;
  if (settings.is_progressive) {
    jpeg_simple_progression(&codec);
  }
  jpeg_start_compress(&codec, TRUE);
  for (std::int64_t row = 0; row < picture.info.size.height; ++row) {
    auto* samples = reinterpret_cast<JSAMPLE*>(picture.view().row(row));
    jpeg_write_scanlines(&codec, &samples, 1);
  }
  jpeg_finish_compress(&codec);
  jpeg_destroy_compress(&codec);
  stream.resize(bytes);
  return stream;
}

std::vector<Picture> varied_pictures(Size size, int bands) {
  const ImageInfo info = image_of(size, bands);
  const auto edges = [](std::int64_t x, std::int64_t y, int band) {
    return (x / (3 + band) + y / 5 + x * y / 701) % 2 == 0 ? 0 : 255;
  };
  return {one_colour(info), random_bytes(info), grainy(info), painted(info, edges)};
}

}  // namespace millrace::test
