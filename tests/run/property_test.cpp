#include <fmt/format.h>
#include <fmt/ranges.h>

#include "driver.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/chance.hpp"
#include "workbench.hpp"

namespace millrace::test {
namespace {

Picture any_picture(Chance& chance) {
  using enum SampleType;
  const Size size{chance.magnitude(20, 700), chance.magnitude(20, 700)};
  ImageInfo info =
      image_of(size, chance.one_of({1, 1, 2, 3}), chance.one_of({uint8, uint16, int16, int32}));
  if (chance.one_of({false, false, true})) {
    info.nodata = 7;
  }
  if (info.bands == 2) {
    info.alpha = Alpha{1};
  }
  return Picture::noise(info);
}

Job with_any_resources(Job job, Chance& chance, std::int64_t max_alloc_bytes) {
  job.resource("device_memory", std::to_string(chance.magnitude(200'000, 20'000'000)));
  job.resource("host_memory", std::to_string(chance.magnitude(500'000, 20'000'000)));
  job.resource("max_alloc", std::to_string(max_alloc_bytes));
  job.resource("buffers", std::to_string(chance.between(1, 3)));
  job.resource("threads", std::to_string(chance.between(1, 5)));
  if (chance.one_of({false, true})) {
    job.resource("chunk", fmt::format("{}x{}", chance.magnitude(5, 800), chance.magnitude(5, 800)));
  }
  job.output_option("tile", chance.one_of({"0", "16", "48", "512"}));
  return job.output_option("compression", chance.one_of({"none", "deflate", "lzw"}));
}

}  // namespace

TEST_CASE("any chunks and budgets give the same pixels, and the budgets hold") {
  const int case_number = GENERATE(range(0, 12));
  Chance chance(case_number);
  const Driver::Behaviour behaviour{.as_gpu = case_number % 2 == 1, .poison = true};
  const Picture picture = any_picture(chance);
  const std::vector<std::string> stages = chance.chain(picture.info.size, chance.between(1, 4));
  INFO(fmt::format("case {}: {}", case_number, fmt::join(stages, "; ")));

  Workbench bench(picture, {.tile_px = chance.one_of({0, 16, 64, 256})});
  const Picture whole = [&] {
    const Driver driver({.as_gpu = behaviour.as_gpu});
    return bench.in_one_chunk(bench.job(stages));
  }();

  for (int finished = 0, attempt = 0; finished < 8; ++attempt) {
    REQUIRE(attempt < 100);
    const Driver driver(behaviour);
    const std::int64_t max_alloc_bytes = chance.magnitude(100'000, 10'000'000);
    const Report report =
        bench.engine.run(with_any_resources(bench.job(stages), chance, max_alloc_bytes));
    if (report.error && report.error->kind() == ErrorKind::budget) {
      CHECK(Driver::counts().calls == 0);
      continue;
    }
    ++finished;
    INFO(report.json());
    CHECK(bench.take_output(report).same_pixels(whole));
    CHECK(report.memory.device_peak_bytes <= report.memory.device_budget_bytes);
    CHECK(report.memory.host_peak_bytes <= report.memory.host_budget_bytes);
    CHECK(Driver::counts().peak_bytes == report.memory.device_peak_bytes);
    CHECK(Driver::counts().largest_bytes <= max_alloc_bytes);
    CHECK(Driver::counts().live_bytes == 0);
  }
}

}  // namespace millrace::test
