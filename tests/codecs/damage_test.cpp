// Fuzzes the device's decoders against the host's. The host decodes whatever the device refuses, so
// the two can differ only on a stream that the device accepts.

#include <algorithm>

#include "tests/codecs/decoder_fixture.hpp"
#include "tests/codecs/streams.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/random.hpp"

namespace millrace::test {
namespace {

std::vector<ByteString> sound_streams(const plan::BlockFormat& format) {
  std::vector<ByteString> streams;
  if (format.is_jpeg()) {
    for (const Picture& picture : varied_pictures(format.block, format.bands)) {
      streams.push_back(libjpeg_stream(picture));
      streams.push_back(libjpeg_stream(picture, {20, {2, 2}, {1, 1}, 2, true}));
    }
    return streams;
  }
  for (const ByteString& content : varied_contents(format.block_bytes())) {
    if (format.streams.codec == StreamFormat::Codec::lzw) {
      streams.push_back(own_stream(formats::lzw_encoding, content));
    } else {
      streams.push_back(zlib_stream(content, {.memory_level = 4, .flush = Z_SYNC_FLUSH}));
      streams.push_back(zlib_stream(content, {.strategy = Z_FIXED}));
    }
  }
  return streams;
}

/// Gives a zlib stream the checksum of whatever it now inflates to, if it does.
void repair_checksum(ByteString& stream, std::int64_t block_bytes) {
  std::vector<Bytef> inflated(2 * block_bytes);
  z_stream state{.next_in = reinterpret_cast<Bytef*>(stream.data()) + 2,
                 .avail_in = static_cast<uInt>(stream.size() - 2),
                 .next_out = inflated.data(),
                 .avail_out = static_cast<uInt>(inflated.size())};
  REQUIRE(inflateInit2(&state, -MAX_WBITS) == Z_OK);
  if (inflate(&state, Z_FINISH) == Z_STREAM_END) {
    const uLong checksum = adler32_z(1, inflated.data(), state.total_out);
    stream.resize(2 + state.total_in);
    for (const int shift : {24, 16, 8, 0}) {
      stream.push_back(static_cast<std::byte>(checksum >> shift));
    }
  }
  inflateEnd(&state);
}

void damage(ByteString& stream, Random& random) {
  // Headers are at the start, and ends are checked at the end, so both get more than their share.
  const std::int64_t depth = random.magnitude(1, std::ssize(stream)) - 1;
  const auto at = stream.begin() + random.one_of({depth, std::ssize(stream) - 1 - depth,
                                                  random.between(0, std::ssize(stream) - 1)});
  const std::int64_t count = std::min(random.magnitude(1, 300), stream.end() - at);
  const auto value = static_cast<std::byte>(
      random.one_of<std::int64_t>({0, 0xFF, random.between(0xD0, 0xD9), random.between(0, 255)}));
  switch (random.between(0, 7)) {
    case 0:
      stream.erase(at + 1, at + count);
      break;
    case 1:
      stream.insert(at, count, value);
      break;
    case 2:
      std::fill_n(at, count, value);
      break;
    case 3:
      stream.erase(at + 1, stream.end());
      break;
    case 4:
      *at = value;
      break;
    default:
      *at ^= std::byte{1} << random.between(0, 7);
  }
}

struct Verdicts {
  int accepted = 0;
  int refused = 0;
};

Verdicts fuzz(StreamFormat::Codec codec, Size block, int batches, int batch_streams,
              std::int64_t group_items) {
  const plan::BlockFormat format = plain_format(codec, block, 3);
  const std::vector<ByteString> sound = sound_streams(format);
  DecoderFixture fixture(format, batch_streams, group_items);
  Verdicts verdicts;
  for (int batch = 0; batch < batches; ++batch) {
    Random random(batch);
    std::vector<ByteString> streams(batch_streams);
    for (ByteString& stream : streams) {
      stream = sound[random.between(0, std::ssize(sound) - 1)];
      for (std::int64_t count = random.magnitude(1, 3); count > 0; --count) {
        damage(stream, random);
      }
      if (codec == StreamFormat::Codec::deflate && stream.size() > 2 && random.between(0, 3) > 0) {
        repair_checksum(stream, format.block_bytes());
      }
    }
    const std::vector<Decoding> decoded = fixture.decode(streams);
    for (std::size_t index = 0; index < streams.size(); ++index) {
      CAPTURE(codec, batch, index);
      REQUIRE((!decoded[index] || decoded[index] == decode_on_host(format, streams[index])));
      ++(decoded[index] ? verdicts.accepted : verdicts.refused);
    }
  }
  return verdicts;
}

constexpr std::array all_codecs{StreamFormat::Codec::deflate, StreamFormat::Codec::lzw,
                                StreamFormat::Codec::jpeg};

TEST_CASE("the device accepts a damaged stream only if the host gives the same pixels") {
  for (const StreamFormat::Codec codec : all_codecs) {
    const Verdicts verdicts = fuzz(codec, {53, 41}, 10, 100, 256);
    CAPTURE(codec);
    REQUIRE(verdicts.accepted > 50);
    REQUIRE(verdicts.refused > 300);
  }
}

TEST_CASE("the same holds for a great many streams", "[.fuzz]") {
  for (const StreamFormat::Codec codec : all_codecs) {
    const Verdicts small = fuzz(codec, {53, 41}, 400, 250, 256);
    const Verdicts large = fuzz(codec, {301, 203}, 20, 250, 256);
    WARN("codec " << static_cast<int>(codec) << ": accepted " << small.accepted + large.accepted
                  << ", refused " << small.refused + large.refused);
    REQUIRE(large.accepted > 0);
  }
}

TEST_CASE("damaged streams cause no access out of bounds", "[oclgrind]") {
  for (const StreamFormat::Codec codec : all_codecs) {
    REQUIRE(fuzz(codec, {19, 17}, 1, 16, 19).refused > 4);
  }
}

TEST_CASE("the decoders and the JPEG encoder keep within the limits of a small device",
          "[oclgrind]") {
  const auto check = [](const std::vector<device::Kernel>& kernels) {
    REQUIRE(kernels.size() >= 3);
    for (const device::Kernel& kernel : kernels) {
      CAPTURE(kernel.name);
      REQUIRE(kernel.group.area() <= 256);
      REQUIRE(kernel.handle.getWorkGroupInfo<CL_KERNEL_LOCAL_MEM_SIZE>(
                  test_device().context().device) <= 32 * kib);
    }
  };
  for (const StreamFormat::Codec codec : all_codecs) {
    check(DecoderFixture(plain_format(codec, {16, 16}), 1, 4096).decoder().kernels());
  }
  const TileFormat format{.tile = {16, 16}, .jpeg = JpegSettings{}};
  check(EncoderFixture(format, {16, 16}, {.group_items = 4096}).encoder().kernels());
}

}  // namespace
}  // namespace millrace::test
