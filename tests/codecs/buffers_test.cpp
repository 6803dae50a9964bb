#include <array>

#include "formats/compression/codec.hpp"
#include "plan/encoding.hpp"
#include "tests/support/catch.hpp"

namespace millrace::test {

TEST_CASE("an index gives each tile's place, and the end of the last") {
  std::array<std::uint32_t, 6> words{24, 13, 0, 40, 256, 1};
  const std::vector<PackedTile> index = read_index(std::as_bytes(std::span(words)), 2);
  CHECK(index == std::vector<PackedTile>{{24, 13, false}, {40, 256, true}});
  CHECK(index_bytes(2) == 24);
  CHECK(packed_bytes(index) == 296);

  words[3] = 36;
  CHECK_THROWS_WITH(read_index(std::as_bytes(std::span(words)), 2),
                    ContainsSubstring("back to back"));
}

TEST_CASE("scratch and the packed buffer are each about one copy of the padded chunk") {
  const plan::EncoderBuffers buffers = plan::encoder_buffers({{512, 512}, 3}, {1025, 512});
  const std::int64_t padded_bytes = 3 * 512 * 512 * 3;
  CHECK(buffers.scratch[0] + buffers.scratch[1] < padded_bytes * 102 / 100);
  CHECK(buffers.packed_bytes < padded_bytes * 1001 / 1000);
}

TEST_CASE("the device's worst case is within the host's, by which BigTIFF is chosen") {
  for (const std::int64_t side_px : {16, 48, 192, 512, 32768}) {
    const TileFormat format{{side_px, side_px}};
    CHECK(plan::worst_stream_bytes(format) <=
          formats::deflate_encoding.worst_bytes(format.tile_bytes()));
  }
}

TEST_CASE("strips, and chunks that 32 bits cannot index, are refused") {
  CHECK(plan::can_encode({{32768, 32768}}, {1, 1}));
  CHECK(!plan::can_encode({{32768, 32768}}, {32769, 1}));
  CHECK(plan::can_encode({{512, 512}, 4, SampleType::float32}, {8192, 8192}));
  CHECK(!plan::can_encode({{512, 512}, 4, SampleType::float32}, {16384, 8192}));
  CHECK(!plan::can_encode({{16, 16}, 4096, SampleType::float64}, {1 << 24, 1 << 24}));
  CHECK(!plan::can_encode({{1000, 16}}, {1000, 16}));
}

}  // namespace millrace::test
