#include "engine_fixture.hpp"
#include "opencl_spy.hpp"
#include "tests/support/catch.hpp"

namespace millrace::test {
namespace {

/// A job of six chunks, each with several launches, and what it gives when nothing fails.
struct Baseline {
  explicit Baseline(bool gpu) : as_gpu(gpu) {
    const OpenClSpy spy({.as_gpu = as_gpu});
    expected = fixture.take_output(fixture.engine.run(job));
    counts = OpenClSpy::counts();
  }

  Report run_with(const std::function<int(const OpenClSpy::Call&)>& status) {
    const OpenClSpy spy({.as_gpu = as_gpu, .status = status});
    Report report = fixture.engine.run(job);
    CHECK(OpenClSpy::counts().live_bytes == 0);
    return report;
  }

  void check_failure(const Report& report, const std::string& words) const {
    REQUIRE(report.error);
    CHECK(report.error->kind() == ErrorKind::device);
    CHECK_THAT(report.error->what(), ContainsSubstring(words));
    CHECK(report.items.front().status == Report::Status::failed);
    CHECK(fixture.folder.entry_count() == 1);
  }

  bool as_gpu;
  EngineFixture fixture{Picture::noise(image_of({380, 250}))};
  Job job = fixture.job({"gaussian_blur: 1"}).resource("chunk", "128x128");
  Picture expected;
  OpenClSpy::Counts counts;
};

}  // namespace

TEST_CASE("memory that is refused at any one call changes no pixel", "[costly]") {
  Baseline baseline(GENERATE(false, true));
  // Blocks that straddle chunks, and a file that takes its rows in order, resume differently.
  baseline.job.output_option("tile", GENERATE("48", "0")).output_option("compression", "lzw");
  REQUIRE(baseline.counts.calls > 30);
  for (std::int64_t number = 0; number < baseline.counts.calls; ++number) {
    CAPTURE(baseline.as_gpu, number);
    bool was_refused = false;
    const Report report = baseline.run_with([&](const OpenClSpy::Call& call) {
      was_refused = was_refused || call.number == number;
      return call.number == number ? OpenClSpy::no_memory : 0;
    });
    CHECK(baseline.fixture.take_output(report).same_pixels(baseline.expected));
    CHECK(report.memory.replans == (was_refused ? 1 : 0));
  }
}

TEST_CASE("a PNG, whose blocks are encoded ahead, goes on after a refusal at any call") {
  EngineFixture fixture(Picture::noise(image_of({700, 600})));
  const std::filesystem::path output = fixture.folder / "out.png";
  Job job = Job().input(fixture.folder / "in.tif").output(output);
  job.resource("chunk", "700x200").resource("threads", "4").output_option("sync", "false");
  const Picture expected = read_picture(fixture.folder / "in.tif");
  int replans = 0;
  for (std::int64_t number = 0; number == 0 || replans == number; ++number) {
    CAPTURE(number);
    const OpenClSpy spy({.status = [&](const OpenClSpy::Call& call) {
      return call.number == number ? OpenClSpy::no_memory : 0;
    }});
    const Report report = fixture.engine.run(job);
    REQUIRE_FALSE(report.error);
    CHECK(read_picture(output).same_pixels(expected));
    replans += report.memory.replans;
  }
  CHECK(replans > 10);
}

TEST_CASE("memory that is refused while the device deflates changes no pixel") {
  Baseline baseline(true);
  baseline.job.output_option("tile", "64").output_option("compression", "deflate");
  REQUIRE(baseline.run_with({}).busy_s.deflate > 0);
  const std::int64_t calls = OpenClSpy::counts().calls;
  for (std::int64_t number = 0; number < calls; number += 3) {
    CAPTURE(number);
    const Report report = baseline.run_with([&](const OpenClSpy::Call& call) {
      return call.number == number ? OpenClSpy::no_memory : 0;
    });
    CHECK(baseline.fixture.take_output(report).same_pixels(baseline.expected));
    CHECK(report.memory.replans == 1);
  }
}

TEST_CASE("another error at any one call is put into words and leaves no output") {
  Baseline baseline(GENERATE(false, true));
  for (std::int64_t number = 0; number < baseline.counts.calls; ++number) {
    CAPTURE(baseline.as_gpu, number);
    const Report report = baseline.run_with([&](const OpenClSpy::Call& call) {
      return call.number == number ? OpenClSpy::lost_queue : 0;
    });
    baseline.check_failure(report, "the device's queue was lost");
  }
}

TEST_CASE("a card that another program takes in mid-run gets smaller chunks") {
  Baseline baseline(GENERATE(false, true));
  const std::int64_t left_bytes = baseline.counts.peak_bytes / 3;
  const Report report = baseline.run_with([&](const OpenClSpy::Call& call) {
    const bool is_taken = call.number > baseline.counts.calls * 3 / 4;
    return is_taken && call.live_bytes > left_bytes ? OpenClSpy::no_memory : 0;
  });
  CHECK(baseline.fixture.take_output(report).same_pixels(baseline.expected));
  CHECK(report.memory.replans >= 1);
  const auto [width, height] = report.items.front().chunk;
  CHECK(width * height < 128 * 128);
}

TEST_CASE("a card that never has memory again ends the run with a clear error") {
  Baseline baseline(GENERATE(false, true));
  const std::int64_t first = GENERATE(false, true) ? baseline.counts.calls - 2 : 0;
  const Report report = baseline.run_with(
      [&](const OpenClSpy::Call& call) { return call.number >= first ? OpenClSpy::no_memory : 0; });
  baseline.check_failure(report, "free some of its memory");
}

}  // namespace millrace::test
