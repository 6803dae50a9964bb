#include "driver.hpp"
#include "tests/support/catch.hpp"
#include "workbench.hpp"

namespace millrace::test {
namespace {

/// A job of six chunks, each with several launches, and what it gives when nothing fails.
struct Rehearsal {
  explicit Rehearsal(bool gpu) : as_gpu(gpu) {
    const Driver driver({.as_gpu = as_gpu});
    expected = bench.take_output(bench.engine.run(job));
    counts = Driver::counts();
  }

  Report run_with(const std::function<int(const Driver::Call&)>& status) {
    const Driver driver({.as_gpu = as_gpu, .status = status});
    Report report = bench.engine.run(job);
    CHECK(Driver::counts().live_bytes == 0);
    return report;
  }

  void check_failure(const Report& report, const std::string& words) const {
    REQUIRE(report.error);
    CHECK(report.error->kind() == ErrorKind::device);
    CHECK_THAT(report.error->what(), ContainsSubstring(words));
    CHECK(report.items.front().status == Report::Status::failed);
    CHECK(bench.folder.entry_count() == 1);
  }

  bool as_gpu;
  Workbench bench{Picture::noise(image_of({380, 250}))};
  Job job = bench.job({"gaussian_blur: 1"}).resource("chunk", "128x128");
  Picture expected;
  Driver::Counts counts;
};

}  // namespace

TEST_CASE("memory that is refused at any one call changes no pixel") {
  Rehearsal rehearsal(GENERATE(false, true));
  // Blocks that straddle chunks, and a file that takes its rows in order, resume differently.
  rehearsal.job.output_option("tile", GENERATE("48", "0")).output_option("compression", "lzw");
  REQUIRE(rehearsal.counts.calls > 30);
  for (std::int64_t number = 0; number < rehearsal.counts.calls; ++number) {
    CAPTURE(rehearsal.as_gpu, number);
    bool was_refused = false;
    const Report report = rehearsal.run_with([&](const Driver::Call& call) {
      was_refused = was_refused || call.number == number;
      return call.number == number ? Driver::no_memory : 0;
    });
    CHECK(rehearsal.bench.take_output(report).same_pixels(rehearsal.expected));
    CHECK(report.memory.replans == (was_refused ? 1 : 0));
  }
}

TEST_CASE("a PNG, whose blocks are encoded ahead, goes on after a refusal at any call") {
  Workbench bench(Picture::noise(image_of({700, 600})));
  const std::filesystem::path output = bench.folder / "out.png";
  Job job = Job().input(bench.folder / "in.tif").output(output);
  job.resource("chunk", "700x200").resource("threads", "4").output_option("sync", "false");
  const Picture expected = read_picture(bench.folder / "in.tif");
  int replans = 0;
  for (std::int64_t number = 0; number == 0 || replans == number; ++number) {
    CAPTURE(number);
    const Driver driver({.status = [&](const Driver::Call& call) {
      return call.number == number ? Driver::no_memory : 0;
    }});
    const Report report = bench.engine.run(job);
    REQUIRE_FALSE(report.error);
    CHECK(read_picture(output).same_pixels(expected));
    replans += report.memory.replans;
  }
  CHECK(replans > 10);
}

TEST_CASE("memory that is refused while the device deflates changes no pixel") {
  Rehearsal rehearsal(true);
  rehearsal.job.output_option("tile", "64").output_option("compression", "deflate");
  REQUIRE(rehearsal.run_with({}).busy_s.deflate > 0);
  const std::int64_t calls = Driver::counts().calls;
  for (std::int64_t number = 0; number < calls; number += 3) {
    CAPTURE(number);
    const Report report = rehearsal.run_with(
        [&](const Driver::Call& call) { return call.number == number ? Driver::no_memory : 0; });
    CHECK(rehearsal.bench.take_output(report).same_pixels(rehearsal.expected));
    CHECK(report.memory.replans == 1);
  }
}

TEST_CASE("another error at any one call is put into words and leaves no output") {
  Rehearsal rehearsal(GENERATE(false, true));
  for (std::int64_t number = 0; number < rehearsal.counts.calls; ++number) {
    CAPTURE(rehearsal.as_gpu, number);
    const Report report = rehearsal.run_with(
        [&](const Driver::Call& call) { return call.number == number ? Driver::lost_queue : 0; });
    rehearsal.check_failure(report, "the device's queue was lost");
  }
}

TEST_CASE("a card that another program takes in mid-run gets smaller chunks") {
  Rehearsal rehearsal(GENERATE(false, true));
  const std::int64_t left_bytes = rehearsal.counts.peak_bytes / 3;
  const Report report = rehearsal.run_with([&](const Driver::Call& call) {
    const bool is_taken = call.number > rehearsal.counts.calls * 3 / 4;
    return is_taken && call.live_bytes > left_bytes ? Driver::no_memory : 0;
  });
  CHECK(rehearsal.bench.take_output(report).same_pixels(rehearsal.expected));
  CHECK(report.memory.replans >= 1);
  const auto [width, height] = report.items.front().chunk;
  CHECK(width * height < 128 * 128);
}

TEST_CASE("a card that never has memory again ends the run with a clear error") {
  Rehearsal rehearsal(GENERATE(false, true));
  const std::int64_t first = GENERATE(false, true) ? rehearsal.counts.calls - 2 : 0;
  const Report report = rehearsal.run_with(
      [&](const Driver::Call& call) { return call.number >= first ? Driver::no_memory : 0; });
  rehearsal.check_failure(report, "free some of its memory");
}

}  // namespace millrace::test
