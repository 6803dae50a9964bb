#include <fmt/format.h>

#include <algorithm>

#include "driver.hpp"
#include "tests/support/catch.hpp"
#include "workbench.hpp"

namespace millrace::test {
namespace {

/// A folder of twelve files in as many sizes as are asked for.
struct Shelf {
  explicit Shelf(int sizes) {
    for (int index = 0; index < 12; ++index) {
      write_picture(bench.folder / fmt::format("in/{:02}.tif", index),
                    Picture::noise(image_of({200 + 30 * (index % sizes), 150})), {.tile_px = 32});
    }
    job.input(bench.folder / "in").output(bench.folder / "out/");
  }

  Workbench bench{Picture::noise(image_of({8, 8}))};
  Job job = bench.job({"gaussian_blur: 1"});
};

}  // namespace

TEST_CASE("the buffers of a batch, kept ones too, stay within one budget") {
  Shelf shelf(5);
  const Driver driver({.as_gpu = GENERATE(false, true), .poison = true});
  shelf.job.resource("threads", "4").resource("device_memory", "3MiB");
  Progress last;
  const Report report =
      shelf.bench.engine.run(shelf.job, {.on_progress = [&](const Progress& now) { last = now; }});
  REQUIRE_FALSE(report.error);
  CHECK(Driver::counts().peak_bytes <= 3 << 20);
  CHECK(Driver::counts().live_bytes == 0);
  CHECK(last.done_pixels == 150 * (12 * 200 + 30 * 21));
  CHECK(last.total_pixels == last.done_pixels);

  Job single = shelf.bench.job({"gaussian_blur: 1"}).input(report.items.back().input);
  CHECK(shelf.bench.in_one_chunk(single).same_pixels(read_picture(report.items.back().outputs[0])));
}

TEST_CASE("files of one size make their buffers once") {
  Shelf shelf(1);
  const auto buffers_made = [&] {
    int made = 0;
    const Driver driver({.as_gpu = true, .status = [&](const Driver::Call& call) {
                           made += call.name == "clCreateBuffer" ? 1 : 0;
                           return 0;
                         }});
    REQUIRE_FALSE(shelf.bench.engine.run(shelf.job.resource("threads", "1")).error);
    return made;
  };
  const int for_all = buffers_made();
  shelf.job.inputs({shelf.bench.folder / "in/00.tif"});
  CHECK(buffers_made() == for_all);
}

TEST_CASE("a device that fails stops the batch, and resuming finishes it") {
  Shelf shelf(1);
  shelf.job.resource("threads", "2");
  {
    const Driver driver({.status = [](const Driver::Call& call) {
      return call.number == 60 ? Driver::lost_queue : 0;
    }});
    const Report stopped = shelf.bench.engine.run(shelf.job);
    REQUIRE(stopped.error);
    CHECK(stopped.error->kind() == ErrorKind::device);
    CHECK(stopped.items.back().status == Report::Status::failed);
    CHECK(Driver::counts().live_bytes == 0);
  }
  const Report resumed = shelf.bench.engine.run(shelf.job.resume());
  CHECK_FALSE(resumed.error);
  CHECK(std::ranges::count(resumed.items, Report::Status::skipped, &Report::Item::status) > 0);
  CHECK(resumed.items.back().status == Report::Status::done);
}

}  // namespace millrace::test
