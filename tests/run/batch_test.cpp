#include <fmt/format.h>

#include <algorithm>

#include "engine_fixture.hpp"
#include "opencl_spy.hpp"
#include "tests/support/catch.hpp"

namespace millrace::test {
namespace {

/// A folder of twelve files in as many sizes as are asked for.
struct Shelf {
  explicit Shelf(int sizes) {
    for (int index = 0; index < 12; ++index) {
      write_picture(fixture.folder / fmt::format("in/{:02}.tif", index),
                    Picture::noise(image_of({200 + 30 * (index % sizes), 150})), {.tile_px = 32});
    }
    job.input(fixture.folder / "in").output(fixture.folder / "out/");
  }

  EngineFixture fixture{Picture::noise(image_of({8, 8}))};
  Job job = fixture.job({"gaussian_blur: 1"});
};

}  // namespace

TEST_CASE("the buffers of a batch, kept ones too, stay within one budget") {
  Shelf shelf(5);
  const OpenClSpy spy({.as_gpu = GENERATE(false, true), .poison = true});
  shelf.job.resource("threads", "4").resource("device_memory", "3MiB");
  Progress last;
  const Report report = shelf.fixture.engine.run(
      shelf.job, {.on_progress = [&](const Progress& now) { last = now; }});
  REQUIRE_FALSE(report.error);
  CHECK(OpenClSpy::counts().peak_bytes <= 3 << 20);
  CHECK(OpenClSpy::counts().live_bytes == 0);
  CHECK(last.done_pixels == 150 * (12 * 200 + 30 * 21));
  CHECK(last.total_pixels == last.done_pixels);

  Job single = shelf.fixture.job({"gaussian_blur: 1"}).input(report.items.back().input);
  CHECK(
      shelf.fixture.in_one_chunk(single).same_pixels(read_picture(report.items.back().outputs[0])));
}

TEST_CASE("files of one size make their buffers once") {
  Shelf shelf(1);
  const auto buffers_made = [&] {
    int made = 0;
    const OpenClSpy spy({.as_gpu = true, .status = [&](const OpenClSpy::Call& call) {
                           made += call.name == "clCreateBuffer" ? 1 : 0;
                           return 0;
                         }});
    REQUIRE_FALSE(shelf.fixture.engine.run(shelf.job.resource("threads", "1")).error);
    return made;
  };
  const int for_all = buffers_made();
  shelf.job.inputs({shelf.fixture.folder / "in/00.tif"});
  CHECK(buffers_made() == for_all);
}

TEST_CASE("a device that fails stops the batch, and resuming finishes it") {
  Shelf shelf(1);
  shelf.job.resource("threads", "2");
  {
    const OpenClSpy spy({.status = [](const OpenClSpy::Call& call) {
      return call.number == 60 ? OpenClSpy::lost_queue : 0;
    }});
    const Report stopped = shelf.fixture.engine.run(shelf.job);
    REQUIRE(stopped.error);
    CHECK(stopped.error->kind() == ErrorKind::device);
    CHECK(stopped.items.back().status == Report::Status::failed);
    CHECK(OpenClSpy::counts().live_bytes == 0);
  }
  const Report resumed = shelf.fixture.engine.run(shelf.job.resume());
  CHECK_FALSE(resumed.error);
  CHECK(std::ranges::count(resumed.items, Report::Status::skipped, &Report::Item::status) > 0);
  CHECK(resumed.items.back().status == Report::Status::done);
}

}  // namespace millrace::test
