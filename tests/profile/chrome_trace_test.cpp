#include "profile/chrome_trace.hpp"

#include <map>
#include <nlohmann/json.hpp>
#include <vector>

#include "fake_run.hpp"
#include "tests/support/catch.hpp"

namespace millrace::profile {
namespace {

using Words = std::vector<std::string>;

std::vector<nlohmann::json> events_of(const FakeRun& run, const std::string& phase) {
  std::vector<nlohmann::json> events =
      nlohmann::json::parse(chrome_trace(run.recording, run.report))["traceEvents"];
  std::erase_if(events, [&](const nlohmann::json& event) { return event["ph"] != phase; });
  return events;
}

/// Returns a line "track: slice slice" for each track, in the order of the tracks' numbers.
Words track_lines(const FakeRun& run) {
  std::map<int, std::string> lines;
  for (const nlohmann::json& event : events_of(run, "M")) {
    if (event["name"] == "thread_name") {
      lines[event["tid"]] = event["args"]["name"].get<std::string>() + ":";
    }
  }
  for (const nlohmann::json& event : events_of(run, "X")) {
    lines.at(event["tid"]) += " " + event["name"].get<std::string>();
  }
  Words ordered;
  for (const auto& [number, line] : lines) {
    ordered.push_back(line);
  }
  return ordered;
}

}  // namespace

TEST_CASE("tracks are the host's threads and then the device's lanes, each in order of time") {
  FakeRun run;
  run.add(Lane::download, "samples", 3, 4);
  run.add(Lane::compute, "blur", 2, 3);
  run.add(Lane::upload, "samples", 1, 2);
  run.add(Lane::write, "b.tif", 4, 5, 2);
  run.add(Lane::encode, "b.tif", 4, 6, 2);
  run.add(Lane::start, "plan", 0, 1);
  CHECK(track_lines(run) == Words{"thread 1: plan", "thread 2: encode write", "upload: upload",
                                  "compute: blur", "download: download"});
}

TEST_CASE("a span that cannot nest gets a further track") {
  FakeRun run;
  run.add(Lane::compute, "a", 0, 2);
  run.add(Lane::compute, "b", 1, 3);
  run.add(Lane::compute, "c", 2, 4);
  CHECK(track_lines(run) == Words{"compute: a c", "compute: b"});
}

TEST_CASE("a slice has microseconds, and any file name as text") {
  FakeRun run;
  trace::Span& span = run.add(Lane::read, "\"a\\\n\x01\xff</script>.tif", 1.000002003, 1.5);
  span.index = 7;
  span.bytes = 4096;
  const nlohmann::json slice = events_of(run, "X").at(0);
  CHECK(slice["ts"] == 1000002.003);
  CHECK(slice["dur"] == 499997.997);
  CHECK(slice["args"] ==
        nlohmann::json{{"file", "\"a\\\n\x01\ufffd</script>.tif"}, {"block", 7}, {"bytes", 4096}});
}

TEST_CASE("each pool has its budget, and a counter that changes when it does") {
  FakeRun run;
  run.report.memory = {.device_budget_bytes = 100, .host_budget_bytes = 200};
  run.recording.memory = {{1, 50, 0}, {2, 50, 30}, {3, 0, 30}};
  std::map<int, std::vector<int>> by_process;
  for (const nlohmann::json& event : events_of(run, "C")) {
    by_process[event["pid"]].push_back(event["args"]["bytes"]);
  }
  CHECK(by_process[1] == std::vector{200, 0, 30});
  CHECK(by_process[2] == std::vector{100, 50, 0});
}

}  // namespace millrace::profile
