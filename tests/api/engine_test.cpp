#include <algorithm>
#include <fstream>
#include <future>
#include <sstream>

#include "millrace/millrace.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"

namespace millrace {
namespace {

std::string bytes_of(const std::filesystem::path& file) {
  std::ostringstream bytes;
  bytes << std::ifstream(file, std::ios::binary).rdbuf();
  return bytes.str();
}

std::string failure_of(const Report& report) {
  return report.error ? report.error->what() : "";
}

Job fractal_job(int side_px, const std::filesystem::path& output) {
  Job job = Job::from_yaml("stages: [mandelbrot: {width: $side, height: $side, iterations: 16}]");
  return job.variable("side", std::to_string(side_px)).output(output);
}

}  // namespace

TEST_CASE("shards that are measured, run and merged write what one run does") {
  const test::ScratchFolder folder;
  Engine engine;
  Job job = fractal_job(600, folder / "one.tif");
  job.stage("stretch").output_option("layout", "cog").output_option("tile", "64");
  REQUIRE(failure_of(engine.run(job.resource("device", "cpu"))).empty());

  job.output(folder / "shared.tif");
  CHECK_THAT(failure_of(engine.run(job.shard(2, 2))), ContainsSubstring("I from 0 to N - 1"));
  CHECK_THAT(failure_of(engine.run(job.shard(0, 2))), ContainsSubstring("millrace measure"));
  for (const int index : {0, 1, 0, 1}) {
    CHECK(failure_of(engine.measure(job.shard(index, 2))).empty());
  }
  for (const int index : {0, 1}) {
    CHECK(failure_of(engine.run(job.shard(index, 2))).empty());
  }
  CHECK(failure_of(engine.merge(job)).empty());
  CHECK(bytes_of(folder / "shared.tif") == bytes_of(folder / "one.tif"));
  CHECK(folder.entry_count() == 2);
}

TEST_CASE("a job built in code writes what the same job from a file does") {
  const test::ScratchFolder folder;
  Engine engine;
  REQUIRE(failure_of(engine.run(fractal_job(93, folder / "in.tif"))).empty());

  std::ofstream(folder / "job.yaml") << "input: in.tif\n"
                                        "stages: [gamma: 2]\n"
                                        "output: {path: loaded.tif, compression: lzw}\n";
  CHECK(failure_of(engine.run(Job::load(folder / "job.yaml"))).empty());

  Job built;
  built.input("replaced.tif").input(folder / "in.tif").stage("gamma: 2");
  built.output(folder / "built.tif").output_option("compression", "lzw");
  const Report report = engine.run(built.resource("device_memory", "64MiB"));
  REQUIRE(failure_of(report).empty());
  CHECK(report.memory.device_budget_bytes == 64 << 20);
  CHECK(report.items.at(0).status == Report::Status::done);
  CHECK(report.items.at(0).outputs == std::vector{folder / "built.tif"});
  CHECK(bytes_of(folder / "built.tif") == bytes_of(folder / "loaded.tif"));
}

TEST_CASE("failures are returned, and a copy of a job changes alone") {
  const test::ScratchFolder folder;
  Job missing;
  missing.input(folder / "absent.tif").output(folder / "out.tif");
  Job misspelt = missing;
  misspelt.stage("gama: 2");

  Engine engine;
  const Report wrong = engine.run(misspelt);
  CHECK(wrong.error.value().kind() == ErrorKind::job);
  CHECK_THAT(failure_of(wrong), ContainsSubstring(R"(there is no stage "gama")"));

  const Report unread = engine.run(missing);
  CHECK(unread.error.value().kind() == ErrorKind::file);
  CHECK_THAT(failure_of(unread), ContainsSubstring("absent.tif"));
  CHECK(folder.entry_count() == 0);

  CHECK_THROWS_WITH(Job::load(folder / "absent.yaml"),
                    ContainsSubstring("cannot read the job file"));
}

TEST_CASE("an observer hears of the device, and of progress up to the whole") {
  const test::ScratchFolder folder;
  std::string device;
  std::vector<Progress> steps;
  const Report report =
      Engine().run(fractal_job(1024, folder / "out.tif").resource("chunk", "512x512"),
                   {.on_device = [&](const std::string& name) { device = name; },
                    .on_progress = [&](const Progress& progress) { steps.push_back(progress); }});
  REQUIRE(failure_of(report).empty());
  CHECK_THAT(device, ContainsSubstring(report.devices.at(0).name));
  REQUIRE(steps.size() > 1);
  CHECK(std::ranges::is_sorted(steps, {}, &Progress::done_pixels));
  CHECK(steps.back().done_pixels == 1024 * 1024);
  CHECK(steps.back().total_pixels == 1024 * 1024);
}

TEST_CASE("a cancelled run keeps the older output, and the engine goes on") {
  const test::ScratchFolder folder;
  std::ofstream(folder / "out.tif") << "older";
  std::stop_source stop;
  const auto stop_once_started = [&](const Progress& progress) {
    if (progress.done_pixels > 0) {
      stop.request_stop();
    }
  };
  Engine engine;
  const Report report = engine.run(fractal_job(20000, folder / "out.tif"),
                                   {.on_progress = stop_once_started, .stop = stop.get_token()});
  CHECK(report.error.value().kind() == ErrorKind::cancelled);
  CHECK(folder.entry_count() == 1);
  CHECK(bytes_of(folder / "out.tif") == "older");

  CHECK(failure_of(engine.run(fractal_job(93, folder / "out.tif"))).empty());
}

TEST_CASE("two threads share one engine and its budget") {
  const test::ScratchFolder folder;
  constexpr std::int64_t budget_bytes = 16 << 20;
  Engine engine({.device_memory_bytes = budget_bytes});
  // A PNG file has its rows in order, so equal pixels are equal bytes.
  const auto run_to = [&](const char* name) {
    return engine.run(fractal_job(1500, folder / name));
  };
  std::future<Report> first = std::async(std::launch::async, run_to, "first.png");
  std::future<Report> second = std::async(std::launch::async, run_to, "second.png");
  for (const Report& report : {first.get(), second.get(), run_to("alone.png")}) {
    CHECK(failure_of(report).empty());
    CHECK(report.memory.device_peak_bytes <= budget_bytes);
  }
  const std::string alone = bytes_of(folder / "alone.png");
  CHECK((bytes_of(folder / "first.png") == alone));
  CHECK((bytes_of(folder / "second.png") == alone));
}

}  // namespace millrace
