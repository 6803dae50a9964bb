#include "profile/verdict.hpp"

#include "fake_run.hpp"
#include "tests/support/catch.hpp"

namespace millrace::profile {
namespace {

/// Makes a run of ten seconds, in which one lane is busy from `start_s` to `end_s`.
FakeRun limited_by(Lane lane, double Report::Busy::* step, double start_s = 1, double end_s = 9) {
  FakeRun run;
  run.add(Lane::start, "open the device", 0, start_s);
  run.add(lane, "work", start_s, end_s);
  run.add(Lane::finish, "publish outputs", end_s, 10);
  run.report.busy_s.*step = end_s - start_s;
  run.report.limited_by = lane_name(lane == Lane::deflate ? Lane::encode : lane);
  return run;
}

}  // namespace

TEST_CASE("the verdict names the report's step, and always has advice") {
  using Busy = Report::Busy;
  for (const auto& [lane, step] :
       {std::pair{Lane::read, &Busy::read}, std::pair{Lane::upload, &Busy::upload},
        std::pair{Lane::compute, &Busy::compute}, std::pair{Lane::deflate, &Busy::deflate},
        std::pair{Lane::download, &Busy::download}, std::pair{Lane::encode, &Busy::encode},
        std::pair{Lane::write, &Busy::write}}) {
    const FakeRun run = limited_by(lane, step);
    CHECK_THAT(run.sentence(), StartsWith("The " + run.report.limited_by +
                                          " step limits this run (8.00 s of 10.0 s") &&
                                   ContainsSubstring("); try ") && !ContainsSubstring("try ."));
  }
}

TEST_CASE("the verdict says when start-up or finishing takes longer than the steps") {
  CHECK_THAT(limited_by(Lane::write, &Report::Busy::write, 8, 9).sentence(),
             StartsWith("Start-up limits this run (8.00 s of 10.0 s") &&
                 ContainsSubstring("open the device"));
  FakeRun run = limited_by(Lane::write, &Report::Busy::write, 1, 2);
  CHECK_THAT(run.sentence(), StartsWith("Finishing") && !ContainsSubstring("sync"));
  run.settings.sync = true;
  CHECK_THAT(run.sentence(), ContainsSubstring("`sync: false`"));
}

TEST_CASE("joining the tiles of objects is no fixed cost") {
  FakeRun run = limited_by(Lane::write, &Report::Busy::write, 8, 9);
  run.add(Lane::start, std::string(trace::join_activity), 1, 8);
  CHECK_THAT(run.sentence(), StartsWith("Joining the tiles") && !ContainsSubstring("fixed"));
}

TEST_CASE("a second run is advised only if this one compiled") {
  FakeRun run = limited_by(Lane::write, &Report::Busy::write, 8, 9);
  CHECK_THAT(run.sentence(),
             ContainsSubstring("more work in each run") && !ContainsSubstring("second run"));
  run.add(Lane::start, "compile", 1, 8);
  CHECK_THAT(run.sentence(), ContainsSubstring("second run") && !ContainsSubstring("--device"));
}

TEST_CASE("the disk is not blamed for a format that encodes as it writes") {
  FakeRun run = limited_by(Lane::write, &Report::Busy::write);
  run.settings = settings_of({.outputs = {{.path = "a.webp"}}}, 16);
  CHECK_THAT(run.sentence(), ContainsSubstring("TIFF output") && !ContainsSubstring("disk"));
}

TEST_CASE("smaller chunks are advised where allocating them is most of start-up") {
  FakeRun run = limited_by(Lane::write, &Report::Busy::write, 8, 9);
  run.add(Lane::start, "allocate buffers", 1, 8);
  CHECK_THAT(run.sentence(),
             ContainsSubstring("a smaller `--chunk`") && !ContainsSubstring("is fixed"));
}

TEST_CASE("start-up that reading hides is not the limit") {
  FakeRun run = limited_by(Lane::read, &Report::Busy::read, 0, 9);
  run.add(Lane::start, "compile", 0, 6, 2);
  CHECK_THAT(run.sentence(), StartsWith("The read step"));
}

TEST_CASE("the verdict says when the run mostly waits") {
  FakeRun run = limited_by(Lane::read, &Report::Busy::read, 0, 1);
  run.recording.spans.pop_back();
  run.add(Lane::write, "b.tif", 9.5, 10);
  CHECK_THAT(run.sentence(),
             StartsWith("The longest step is read") && ContainsSubstring("mostly waits"));
}

TEST_CASE("the device's encoder is advised only for tiles at the fastest level") {
  FakeRun run = limited_by(Lane::encode, &Report::Busy::encode);
  const OutputFormat format =
      GENERATE(OutputFormat{.compression = Compression::zstd}, OutputFormat{.compression_level = 6},
               OutputFormat{.tile_px = 0}, OutputFormat{.encoder = CodecChoice::device});
  run.settings = settings_of({.outputs = {{.path = "a.tif", .format = format}}}, 16);
  CHECK_THAT(run.sentence(), !ContainsSubstring("encoder"));
}

TEST_CASE("advice fits the job and the device") {
  FakeRun encoding = limited_by(Lane::encode, &Report::Busy::encode);
  encoding.settings =
      settings_of({.outputs = {{.path = "a.TIF"}}, .resources = {.threads = 2}}, 16);
  CHECK_THAT(encoding.sentence(),
             ContainsSubstring("try `encoder: device`, more `--threads` or `compression: none`."));
  encoding.report.devices = {{"PoCL", "cpu"}};
  CHECK_THAT(encoding.sentence(), !ContainsSubstring("encoder"));
  encoding.settings = settings_of({.outputs = {{.path = "a.webp"}}}, 16);
  CHECK_THAT(encoding.sentence(), ContainsSubstring("try TIFF output, which all cores encode."));
  encoding.settings = settings_of({.outputs = {{.path = "a.PNG"}}}, 16);
  CHECK_THAT(
      encoding.sentence(),
      ContainsSubstring("try TIFF output, which deflates faster or a machine with more cores."));

  FakeRun computing = limited_by(Lane::compute, &Report::Busy::compute);
  CHECK_THAT(computing.sentence(),
             ContainsSubstring("--fast-math") && !ContainsSubstring("--device-memory"));
  computing.settings.fast_math = true;
  computing.report.memory = {.device_budget_bytes = 100, .device_peak_bytes = 90};
  CHECK_THAT(computing.sentence(),
             !ContainsSubstring("--fast-math") && ContainsSubstring("--device-memory"));

  FakeRun reading = limited_by(Lane::read, &Report::Busy::read);
  CHECK_THAT(reading.sentence(), !ContainsSubstring("--host-memory"));
  reading.report.items = {{.decoded_ratio = 3}};
  CHECK_THAT(reading.sentence(), ContainsSubstring("--host-memory"));
}

}  // namespace millrace::profile
