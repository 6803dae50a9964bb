#pragma once

#include <string>
#include <vector>

#include "millrace/millrace.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/pictures.hpp"
#include "tests/support/scratch_folder.hpp"

namespace millrace::test {

/// One input, and an engine that keeps its kernels from run to run.
struct EngineFixture {
  explicit EngineFixture(const Picture& picture, const OutputFormat& format = {.tile_px = 32}) {
    write_picture(folder / "in.tif", picture, format);
  }

  /// Builds a job whose output is float32, so that no rounding hides a difference.
  Job job(const std::vector<std::string>& stages, Job made = {}) const {
    made.input(folder / "in.tif").output(folder / "out.tif");
    made.output_option("type", "float32").output_option("tile", "16");
    made.output_option("compression", "none").output_option("sync", "false");
    for (const std::string& stage : stages) {
      made.stage(stage);
    }
    return made;
  }

  /// Reads the output of a run that must have succeeded. It then removes the file, so that the next
  /// run must write its own.
  Picture take_output(const Report& report) const {
    if (report.error) {
      FAIL(report.error->what());
    }
    Picture picture = read_picture(folder / "out.tif");
    std::filesystem::remove(folder / "out.tif");
    return picture;
  }

  Picture in_one_chunk(Job job) {
    const Report report = engine.run(job.resource("chunk", "100000x100000"));
    Picture picture = take_output(report);
    REQUIRE(report.items.front().chunk[0] >= picture.info.size.width);
    REQUIRE(report.items.front().chunk[1] >= picture.info.size.height);
    return picture;
  }

  ScratchFolder folder;
  Engine engine;
};

}  // namespace millrace::test
