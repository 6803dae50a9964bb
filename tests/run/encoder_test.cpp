#include <fmt/format.h>

#include "engine_fixture.hpp"
#include "opencl_spy.hpp"
#include "tests/support/catch.hpp"

namespace millrace::test {

TEST_CASE("by default a GPU deflates, and only the compressed bytes come down") {
  const Picture picture = Picture::blank(image_of({700, 500}, 3));
  EngineFixture fixture(picture);
  Job job = Job().input(fixture.folder / "in.tif").output(fixture.folder / "out.tif");
  job.output_option("tile", "128").resource("chunk", "256x256");
  const bool is_asked_of_host = GENERATE(false, true);
  if (is_asked_of_host) {
    job.output_option("encoder", "host");
  }

  {
    // The first run on a driver also downloads the results of its self-tests.
    const OpenClSpy first({.as_gpu = true});
    fixture.take_output(fixture.engine.run(job));
  }
  const OpenClSpy spy({.as_gpu = true, .poison = true});
  const Report report = fixture.engine.run(job);
  const auto file_bytes = static_cast<std::int64_t>(file_size(fixture.folder / "out.tif"));
  CHECK(fixture.take_output(report).same_pixels(picture));
  if (is_asked_of_host) {
    CHECK(OpenClSpy::counts().downloaded_bytes == std::ssize(picture.bytes));
  } else {
    CHECK(OpenClSpy::counts().downloaded_bytes < 2 * file_bytes);
  }
  CHECK(file_bytes < std::ssize(picture.bytes) / 100);
}

TEST_CASE("one chunk can feed outputs that are encoded in different places") {
  const Picture picture = Picture::noise(image_of({300, 200}, 3));
  EngineFixture fixture(picture);
  Job job =
      Job::from_yaml(fmt::format("outputs: [{{path: {0}/a.tif, tile: 32}}, {{path: {0}/b.png}}, "
                                 "{{path: {0}/c.tif, tile: 64}}]",
                                 fixture.folder.path().string()));
  job.input(fixture.folder / "in.tif").resource("chunk", "128x64");
  job.resource("buffers", GENERATE("1", "2", "3"));

  const OpenClSpy spy({.as_gpu = true, .poison = true});
  const Report report = fixture.engine.run(job);
  REQUIRE_FALSE(report.error);
  CHECK(report.busy_s.deflate > 0);
  for (const char* name : {"a.tif", "b.png", "c.tif"}) {
    CHECK(read_picture(fixture.folder / name).same_pixels(picture));
  }
}

}  // namespace millrace::test
