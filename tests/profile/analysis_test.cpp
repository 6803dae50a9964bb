#include "profile/analysis.hpp"

#include "fake_run.hpp"
#include "profile/summary.hpp"
#include "tests/support/catch.hpp"

namespace millrace::profile {

TEST_CASE("the wall time splits into start-up, steps and finishing") {
  FakeRun run;
  run.add(Lane::finish, "publish", 8.5, 9);
  run.add(Lane::start, "open", 1, 3, 2);
  run.add(Lane::read, "a.tif", 2, 4);
  run.add(Lane::start, "compile", 5, 5.5);
  run.add(Lane::write, "b.tif", 6, 8);
  const Analysis analysis = run.analysis();
  CHECK(analysis.start_s == 3.5);
  CHECK(analysis.pixel_work_s == 4.5);
  CHECK(analysis.finish_s == 2);
}

TEST_CASE("start-up that outlasts the steps is not also finishing") {
  FakeRun run;
  run.add(Lane::read, "a.tif", 1, 2);
  run.add(Lane::start, "compile", 1, 9, 2);
  CHECK(run.analysis().start_s == 9);
  CHECK(run.analysis().finish_s == 1);
}

TEST_CASE("a lane's row counts overlapping spans once") {
  FakeRun run;
  run.report.busy_s.read = 2;
  run.add(Lane::write, "c.tif", 0, 1, 3);
  run.add(Lane::read, "a.tif", 0, 2).bytes = 3'000'000;
  run.add(Lane::read, "b.tif", 1, 3, 2).bytes = 3'000'000;
  run.add(Lane::read, "a.tif", 2, 2.5);
  const Table table = lane_table(run.analysis());
  REQUIRE(table.rows.size() == 2);
  CHECK(table.rows[0] == Cells{"read", "2", "3.00 s", "2.00 s", "5.8 MiB", "3.00 MB/s"});
}

TEST_CASE("only the pause before a kernel's first launch is start-up") {
  FakeRun run;
  run.add(Lane::gather, "gather", 0, 1);
  run.add(Lane::compute, "blur", 4, 5);
  run.add(Lane::compute, "blur", 9, 10);
  const Analysis analysis = run.analysis();
  CHECK(analysis.rows.front().name == "first launches");
  CHECK(analysis.start_s == 3);
}

TEST_CASE("kernels are listed longest first, with what the driver tells") {
  FakeRun run;
  run.recording.kernels = {{"blur", "unsharp, gamma", {64, 4}, 1024, 2048, 16, 76}};
  run.add(Lane::compute, "copy", 0, 1).bytes = 5'000'000'000;
  run.add(Lane::compute, "blur", 1, 2).pixels = 100'000'000;
  run.add(Lane::compute, "blur", 2, 4).pixels = 200'000'000;
  const Table table = kernel_table(run.analysis());
  CHECK(table.rows[0] == Cells{"blur", "unsharp, gamma", "2", "3.00 s", "75%", "100 Mpx/s", "64x4",
                               "1024", "2 KiB", "16 B", "76 B"});
  CHECK(table.rows[1] == Cells{"copy", "", "1", "1.00 s", "25%", "5.00 GB/s", "", "", "", "", ""});

  run.recording.kernels[0].registers = 40;
  run.recording.kernels[0].spill_bytes = 8;
  const Cells told = kernel_table(run.analysis()).rows[0];
  CHECK(Cells(told.end() - 2, told.end()) == Cells{"40", "8 B"});
}

}  // namespace millrace::profile
