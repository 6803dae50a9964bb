#include <algorithm>
#include <numeric>
#include <random>

#include "plan/encoding.hpp"
#include "tests/codecs/contents.hpp"
#include "tests/codecs/encoder_fixture.hpp"
#include "tests/support/catch.hpp"

namespace millrace::test {
namespace {

using Predicted = std::vector<std::uint8_t>;

/// A size of work-group that divides nothing evenly.
constexpr std::int64_t awkward_items = 7;

EncodedTile deflate_predicted(Size tile, const Predicted& bytes) {
  const Picture picture = predicting_to(tile, bytes);
  const std::vector<EncodedTile> tiles = deflate_and_check(picture, tile);
  REQUIRE((deflate_and_check(picture, tile, {.group_items = awkward_items}) == tiles));
  return tiles.front();
}

/// Symbol 0 fills the odd places, and the others the even ones, so that no run forms. With the end
/// of the block, their counts are Fibonacci's numbers, which give the deepest tree that there is.
Predicted fibonacci_bytes(std::int64_t size) {
  Predicted bytes(size);
  std::int64_t place = 0;
  std::int64_t count = 1;
  std::int64_t next_count = 2;
  for (std::uint8_t symbol = 1; place < size; ++symbol) {
    for (std::int64_t left = count; left > 0 && place < size; --left, place += 2) {
      bytes[place] = symbol;
    }
    count = std::exchange(next_count, count + next_count);
  }
  return bytes;
}

/// Some symbols are far rarer than others, and some stretches repeat one.
Predicted uneven_bytes(std::int64_t size, std::mt19937& random) {
  Predicted alphabet(256);
  std::iota(alphabet.begin(), alphabet.end(), 0);
  std::ranges::shuffle(std::span(alphabet).first(random() % 257), random);
  std::geometric_distribution<int> rank(1.0 / static_cast<double>(2 + random() % 80));
  const std::uint64_t run_rarity = 1 << random() % 14;
  Predicted bytes;
  while (std::ssize(bytes) < size) {
    const std::uint64_t length = random() % run_rarity == 0 ? 1 + random() % 600 : 1;
    bytes.insert(bytes.end(), length, alphabet[rank(random) % 256]);
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace

TEST_CASE("whole and partial tiles of every type inflate to the host's predicted bytes") {
  for (const SampleTraits& sample : sample_types()) {
    for (const int bands : {1, 3, 4}) {
      CAPTURE(sample.name, bands);
      const ImageInfo info = image_of({131, 93}, bands, sample.type);
      for (const Picture& picture : {Picture::blank(info), one_colour(info), grainy(info),
                                     random_bytes(info), Picture::noise(info)}) {
        deflate_and_check(picture, {112, 80});
      }
    }
  }
}

TEST_CASE("tiles may be tiny, larger than the chunk, or have many bands") {
  const SampleType type = GENERATE(SampleType::uint8, SampleType::int16, SampleType::float64);
  CAPTURE(traits(type).name);
  deflate_and_check(grainy(image_of({1, 1}, 1, type)), {16, 16});
  deflate_and_check(grainy(image_of({400, 209}, 1, type)), {16, 16});
  deflate_and_check(grainy(image_of({17, 33}, 37, type)), {16, 16});
  deflate_and_check(Picture::noise(image_of({15, 3}, 1000, type)), {16, 16});
  deflate_and_check(Picture::noise(image_of({700, 100}, 1, type)), {1024, 256});
}

TEST_CASE("a run may have any length, and start anywhere") {
  Predicted bytes;
  for (int length = 1; length <= 800; ++length) {
    bytes.insert(bytes.end(), length, static_cast<std::uint8_t>(length));
  }
  const Size tile{512, 640};
  bytes.resize(tile.area());
  CHECK(deflate_predicted(tile, bytes).bytes.size() < 6000);
}

TEST_CASE("a tile may have one symbol, and the largest sums") {
  const Size tile = GENERATE(Size{16, 16}, Size{256, 128}, Size{256, 400});
  const EncodedTile deflated = deflate_predicted(tile, Predicted(tile.area(), 255));
  CHECK(std::ssize(deflated.bytes) < 32 + tile.area() / 500);
}

TEST_CASE("counts that would need codes of more than 15 bits are still coded well") {
  const Size tile{256, 128};
  const EncodedTile deflated = deflate_predicted(tile, fibonacci_bytes(tile.area()));
  CHECK(std::ssize(deflated.bytes) * 8 < tile.area() * 24 / 10);
}

TEST_CASE("uneven counts of all kinds give valid codes") {
  std::mt19937 random(Catch::rngSeed());
  for (int round = 0; round < 150; ++round) {
    CAPTURE(round);
    const Size tile{128, 16 * (1 + static_cast<std::int64_t>(random() % 20))};
    deflate_predicted(tile, uneven_bytes(tile.area(), random));
  }
}

TEST_CASE("noise is stored, in exactly the worst case") {
  const Picture picture = random_bytes(image_of({512, 256}, 3));
  for (const EncodedTile& tile : deflate_and_check(picture, {256, 256})) {
    CHECK(std::ssize(tile.bytes) == plan::worst_stream_bytes(format_of(picture, {256, 256})));
  }
}

TEST_CASE("stored and coded blocks may follow each other in one stream") {
  const Size tile{256, 656};
  std::mt19937 random(3);
  Predicted bytes(tile.area());
  for (std::int64_t place = 0; place < tile.area(); ++place) {
    const bool is_noise = place / plan::deflate_block_bytes % 2 == 1;
    bytes[place] = static_cast<std::uint8_t>(random() % (is_noise ? 256 : 4));
  }
  CHECK(std::ssize(deflate_predicted(tile, bytes).bytes) < tile.area() * 6 / 10);
}

TEST_CASE("no byte depends on the size of the work-groups") {
  const Picture picture = Picture::noise(image_of({300, 200}, 3));
  const Size tile = GENERATE(Size{16, 16}, Size{128, 128});
  const std::vector<EncodedTile> usual = deflate_and_check(picture, tile, {.sift = true});
  for (const std::int64_t items : {std::int64_t{1}, awkward_items, plan::most_codec_items}) {
    CAPTURE(items);
    CHECK((deflate_and_check(picture, tile, {.sift = true, .group_items = items}) == usual));
  }
}

TEST_CASE("no byte depends on the chunk, or on the chunks before it") {
  const Picture picture = Picture::noise(image_of({300, 200}, 2, SampleType::uint16));
  const Size tile{128, 128};
  EncoderFixture fixture(format_of(picture, tile), picture.info.size, {.sift = true});
  const std::vector<EncodedTile> whole = fixture.encode(picture);
  CHECK((fixture.encode(part_of(picture, {128, 128, 172, 72})) == std::vector{whole[4], whole[5]}));
  CHECK((fixture.encode(part_of(picture, {128, 0, 128, 200})) == std::vector{whole[1], whole[4]}));
}

TEST_CASE("the kernels keep within the limits of a small device", "[oclgrind]") {
  const EncoderFixture fixture({{16, 16}}, {16, 16}, {.sift = true, .group_items = 4096});
  const cl::Device& device = test_device().context().device;
  REQUIRE(fixture.encoder().kernels().size() == 4);
  for (const auto& kernel : fixture.encoder().kernels()) {
    CAPTURE(kernel.name);
    CHECK(kernel.handle.getWorkGroupInfo<CL_KERNEL_LOCAL_MEM_SIZE>(device) <= 16 * kib);
    CHECK(kernel.group.width <=
          std::min(plan::most_codec_items, test_device().context().info.max_work_group));
  }
}

TEST_CASE("every path of the kernels runs on a few small tiles", "[oclgrind]") {
  const EncoderOptions sifting{.sift = true, .group_items = awkward_items};
  const Size tile{16, 16};
  deflate_and_check(grainy(image_of({19, 15}, 3)), tile, sifting);
  deflate_and_check(random_bytes(image_of({32, 16})), tile, sifting);
  deflate_and_check(grainy(image_of({13, 17}, 1, SampleType::int16)), tile, sifting);
  deflate_and_check(one_colour(image_of({17, 9}, 2, SampleType::float32)), tile);

  const Picture pattern = painted(image_of({32, 32}), [](std::int64_t x, std::int64_t, int) {
    return static_cast<double>(x * x * x % 251);
  });
  CHECK(deflate_and_check(pattern, {32, 32}, sifting).front().for_host);

  // Two blocks, of which most is padding.
  deflate_and_check(grainy(image_of({5, 130})), {256, 144}, sifting);
}

}  // namespace millrace::test
