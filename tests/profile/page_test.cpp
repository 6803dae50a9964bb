#include "profile/page.hpp"

#include <vector>

#include "fake_run.hpp"
#include "profile/text.hpp"
#include "tests/support/catch.hpp"

namespace millrace::profile {

TEST_CASE("a column holds the mean load and the peak memory") {
  const std::vector<Interval> intervals{{0, 2.5}, {1, 2}, {3.75, 4}};
  CHECK(mean_concurrency(intervals, 4, 4) == std::vector<double>{1, 2, 0.5, 0.25});
  const std::vector<trace::MemorySample> samples{{1.2, 90}, {1.3, 10}, {2.5, 0}};
  CHECK(peak_bytes(samples, &trace::MemorySample::device_bytes, 4, 4) ==
        std::vector<double>{0, 90, 10, 0});
}

TEST_CASE("a chart joins equal columns, and shows the smallest") {
  CHECK_THAT(area_chart(std::vector<double>{0, 4, 4, 2, 1e-6}, 4),
             ContainsSubstring("d=\"M0 60H1V0H3V30H4V57H5V60Z\""));
}

TEST_CASE("figures keep three digits as they round") {
  CHECK(format_seconds(0.9996) == "1.00 s");
  CHECK(format_seconds(0.09996) == "100 ms");
  CHECK(format_rate(9.996e8, 1, "B") == "1.00 GB/s");
  CHECK(tick_seconds(3) == Approx(0.5));
}

TEST_CASE("text from outside stays text, wherever the page shows it") {
  const std::string name = "<script>\"'&{title}`\x1b\xff";
  const std::string shown = "&#60;script&#62;&#34;&#39;&#38;{title}`\\x1b\ufffd";
  CHECK(html_text(name) == shown);

  FakeRun run;
  run.report.error = Error(ErrorKind::file, name);
  run.report.warnings = {name};
  run.report.devices = {{name, "gpu"}};
  run.report.items = {{.input = name, .outputs = {name}}};
  run.report.limited_by = "compute";
  run.recording.kernels = {{name, name}};
  run.add(Lane::start, name, 0, 9);
  run.add(Lane::compute, name, 9, 10);
  CHECK_THAT(page(run.recording, run.report, {}),
             ContainsSubstring("<h1>" + shown + "</h1>") && !ContainsSubstring("<script") &&
                 !ContainsSubstring("\x1b") && !ContainsSubstring("\xff"));
}

TEST_CASE("the page of a run that never began has no figure that is not a number") {
  CHECK_THAT(page({}, {}, {}), ContainsSubstring("before any step") && !ContainsSubstring("nan%") &&
                                   !ContainsSubstring("inf%"));
}

TEST_CASE("the page stays small for 200,000 spans") {
  FakeRun run;
  run.report.limited_by = "read";
  for (int index = 0; index < 200'000; ++index) {
    const double start_s = index * 5e-5;
    const int jitter = index / 250 * 37 % 101;
    run.add(static_cast<Lane>(index % 11), "name", start_s, start_s + jitter * 5e-6);
    run.recording.memory.push_back({start_s, jitter, 100 - jitter});
  }
  run.report.memory = {100, 100, 100, 100, 100};
  CHECK(page(run.recording, run.report, {}).size() < 100'000);
}

}  // namespace millrace::profile
