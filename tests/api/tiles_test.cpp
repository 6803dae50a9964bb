#include <algorithm>
#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

#include "millrace/millrace.hpp"
#include "tests/support/catch.hpp"

namespace millrace {
namespace {

constexpr ArrayShape ramp_shape{700, 300, 1, SampleType::uint16};

std::uint16_t ramp_at(std::int64_t x, std::int64_t y) {
  return static_cast<std::uint16_t>(x * 3 + y * 31);
}

template <typename Sample, typename Void>
Sample& sample_of(const Array<Void>& array, std::int64_t x, std::int64_t y, std::int64_t plane) {
  const ArrayStrides strides = array.strides.value();
  return static_cast<Sample*>(
      array.data)[(plane * strides.plane_bytes + y * strides.y_bytes) / strides.x_bytes + x];
}

template <typename Visit>
void for_each_sample(const ArrayShape& shape, const Visit& visit) {
  for (std::int64_t index = 0; index < shape.planes * shape.height * shape.width; ++index) {
    visit(index % shape.width, index / shape.width % shape.height,
          index / (shape.width * shape.height));
  }
}

Job job_on_ramp() {
  Job job;
  job.input("", InputReader{.shape = ramp_shape,
                            .block_width = 90,
                            .block_height = 50,
                            .read = [](const OutputArray& block, const ArrayOffset& offset) {
                              for_each_sample(block.shape, [&](auto x, auto y, auto) {
                                sample_of<std::uint16_t>(block, x, y, 0) =
                                    ramp_at(offset.x + x, offset.y + y);
                              });
                            }});
  return job;
}

/// Gives each pixel the value of its left neighbour, and so needs a halo.
TileFunction shifting(std::atomic<int>& tiles_seen) {
  return {.tile_px = 64,
          .halo_px = 1,
          .batch = 3,
          .apply = [&](const InputArray& tiles, const OutputArray& results) {
            tiles_seen += static_cast<int>(tiles.shape.planes);
            for_each_sample(tiles.shape, [&](std::int64_t x, auto y, auto plane) {
              sample_of<std::uint16_t>(results, x, y, plane) =
                  sample_of<const std::uint16_t>(tiles, std::max<std::int64_t>(x - 1, 0), y, plane);
            });
          }};
}

}  // namespace

TEST_CASE("an image goes from a reader through two functions to the caller, tile by tile") {
  const std::int64_t cap_bytes = GENERATE(std::int64_t{1} << 19, std::int64_t{1} << 28);
  Engine engine({cap_bytes, cap_bytes});
  std::atomic<int> tiles_seen = 0;
  std::vector<std::int64_t> order;
  std::int64_t wrong = 0;
  Job job = job_on_ramp();
  job.define_stage("shift", shifting(tiles_seen)).stage("shift").stage("shift");
  job.output(OutputTiles{.tile_px = 100, .take = [&](const InputArray& tile, ArrayOffset at) {
                           order.push_back(at.y * ramp_shape.width + at.x);
                           for_each_sample(tile.shape, [&](std::int64_t x, auto y, auto) {
                             wrong += sample_of<const std::uint16_t>(tile, x, y, 0) !=
                                      ramp_at(std::max<std::int64_t>(at.x + x - 2, 0), at.y + y);
                           });
                         }});
  const Report report = engine.run(job);
  REQUIRE_FALSE(report.error);
  CHECK(wrong == 0);
  CHECK(order.size() == 7 * 3);
  CHECK(std::ranges::is_sorted(order));
  CHECK(tiles_seen == 2 * 11 * 5);
  CHECK(report.memory.host_peak_bytes <= cap_bytes);
  CHECK(report.memory.device_peak_bytes <= cap_bytes);
}

TEST_CASE("a failure on either side of a function ends both passes, and is the run's error") {
  const bool fails_in_function = GENERATE(true, false);
  std::atomic<int> tiles_seen = 0;
  TileFunction function = shifting(tiles_seen);
  function.apply = [&, apply = function.apply](const InputArray& tiles,
                                               const OutputArray& results) {
    if (fails_in_function && tiles_seen > 20) {
      throw Error(ErrorKind::file, "the caller's own");
    }
    apply(tiles, results);
  };
  Job job = job_on_ramp();
  job.define_stage("shift", function).stage("shift");
  job.output(OutputTiles{.tile_px = 100, .take = [&](const InputArray&, ArrayOffset) {
                           if (!fails_in_function) {
                             throw Error(ErrorKind::file, "the caller's own");
                           }
                         }});
  const Report report = Engine().run(job);
  REQUIRE(report.error);
  CHECK(std::string(report.error->what()) == "the caller's own");
}

}  // namespace millrace
