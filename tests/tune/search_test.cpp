#include "tune/search.hpp"

#include <algorithm>
#include <functional>

#include "tests/support/catch.hpp"

namespace millrace::tune {
namespace {

using Verdict = Findings::Verdict;

/// A machine whose times are made up, and whose clock moves only when it runs.
struct FakeRig : Rig {
  Check check(const job::LaunchConfig& shape) override {
    clock_s += 1;
    return checks(shape);
  }
  Timing time(const job::LaunchConfig& shape) override {
    clock_s += 1;
    return times(shape, runs++);
  }
  double elapsed_s() const override { return clock_s; }

  std::function<Timing(const job::LaunchConfig&, int run)> times;
  std::function<Check(const job::LaunchConfig&)> checks = [](const job::LaunchConfig&) {
    return Check{7};
  };
  double clock_s = 0;
  int runs = 0;
};

constexpr Size wide_chunk{2048, 512};
constexpr Size square_group{16, 16};

Space some_space() {
  return {.untuned = {Size{512, 512}, 2, Size{64, 4}, Size{1, 1}},
          .work_items = {{1, 2}, {1, 4}},
          .work_groups = {{32, 8}, square_group},
          .chunks = {{1024, 1024}, wide_chunk},
          .buffers = {3, 1}};
}

const job::LaunchConfig& winner_of(const Findings& findings) {
  return findings.finalists.at(findings.winner).shape;
}

}  // namespace

TEST_CASE("the search combines the gains of all parts") {
  FakeRig rig;
  rig.times = [](const job::LaunchConfig& shape, int) {
    return Timing{(shape.chunk == wide_chunk ? 0.7 : 1) * (shape.buffers == 3 ? 0.9 : 1),
                  shape.work_group == square_group ? 0.2 : 0.3};
  };
  const Findings findings = search(some_space(), rig, 1000);
  CHECK(findings.candidates.size() == 9);
  CHECK(findings.verdict == Verdict::faster_run);
  CHECK(winner_of(findings) == job::LaunchConfig{wide_chunk, 3, square_group, Size{1, 1}});
}

TEST_CASE("faster kernels win only if the run is no slower") {
  const double run_s = GENERATE(1.0, 1.2);
  FakeRig rig;
  rig.times = [&](const job::LaunchConfig& shape, int) {
    return shape.work_group == square_group ? Timing{run_s, 0.1} : Timing{1, 0.3};
  };
  const Findings findings = search(some_space(), rig, 1000);
  CHECK(findings.verdict == (run_s == 1 ? Verdict::faster_kernels : Verdict::untuned));
  CHECK((winner_of(findings).work_group == square_group) == (run_s == 1));
}

TEST_CASE("a gain within the noise is not kept") {
  const double jitter_s = GENERATE(0.0, 0.05);
  FakeRig rig;
  rig.times = [&](const job::LaunchConfig& shape, int run) {
    return Timing{(shape.chunk == wide_chunk ? 0.88 : 1) + jitter_s * (run % 5), 0.3};
  };
  CHECK(search(some_space(), rig, 1000).verdict ==
        (jitter_s == 0 ? Verdict::faster_run : Verdict::untuned));
}

TEST_CASE("a shape that was lucky once is not kept") {
  FakeRig rig;
  bool was_lucky = false;
  rig.times = [&](const job::LaunchConfig& shape, int) {
    return Timing{shape.chunk == wide_chunk && !std::exchange(was_lucky, true) ? 0.5 : 1, 0.3};
  };
  const Findings findings = search(some_space(), rig, 1000);
  CHECK(findings.finalists.size() == 2);
  CHECK(findings.verdict == Verdict::untuned);
}

TEST_CASE("a shape with other pixels is out, however fast") {
  FakeRig rig;
  rig.checks = [](const job::LaunchConfig& shape) {
    return Rig::Check{shape.chunk == wide_chunk ? 8U : 7U};
  };
  rig.times = [](const job::LaunchConfig& shape, int) {
    return Timing{shape.chunk == wide_chunk ? 0.1 : 1, 0.3};
  };
  const Findings findings = search(some_space(), rig, 1000);
  CHECK(findings.verdict == Verdict::untuned);
  CHECK(std::ranges::count(findings.candidates, "it gives other pixels", &Candidate::obstacle) ==
        1);
}

TEST_CASE("the search keeps to its time, and counts what it leaves out") {
  const double seconds = GENERATE(3, 10, 20, 30, 45);
  FakeRig rig;
  rig.times = [](const job::LaunchConfig&, int run) {
    return Timing{1.0 / (1 + run), 1.0 / (1 + run)};
  };
  const Findings findings = search(some_space(), rig, seconds);
  CHECK(rig.clock_s <= seconds);
  CHECK(findings.candidates.size() + findings.untried == 9);
  CHECK((findings.verdict == Verdict::out_of_time) == (findings.candidates.size() == 1));
}

}  // namespace millrace::tune
