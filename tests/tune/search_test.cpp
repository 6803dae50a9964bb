#include "tune/search.hpp"

#include <algorithm>
#include <functional>

#include "tests/support/catch.hpp"

namespace millrace::tune {
namespace {

using Verdict = SearchResult::Verdict;

/// A machine whose times are made up, and whose clock moves only when it runs.
struct FakeRunner : Runner {
  Check check(const job::LaunchConfig& config) override {
    clock_s += 1;
    return checks(config);
  }
  Timing time(const job::LaunchConfig& config) override {
    clock_s += 1;
    return times(config, runs++);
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

SearchSpace some_space() {
  return {.untuned = {Size{512, 512}, 2, Size{64, 4}, Size{1, 1}},
          .work_items = {{1, 2}, {1, 4}},
          .work_groups = {{32, 8}, square_group},
          .chunks = {{1024, 1024}, wide_chunk},
          .buffers = {3, 1}};
}

const job::LaunchConfig& winner_of(const SearchResult& result) {
  return result.finalists.at(result.winner).config;
}

}  // namespace

TEST_CASE("the search combines the gains of all fields") {
  FakeRunner runner;
  runner.times = [](const job::LaunchConfig& config, int) {
    return Timing{(config.chunk == wide_chunk ? 0.7 : 1) * (config.buffers == 3 ? 0.9 : 1),
                  config.work_group == square_group ? 0.2 : 0.3};
  };
  const SearchResult result = search(some_space(), runner, 1000);
  CHECK(result.candidates.size() == 9);
  CHECK(result.verdict == Verdict::faster_run);
  CHECK(winner_of(result) == job::LaunchConfig{wide_chunk, 3, square_group, Size{1, 1}});
}

TEST_CASE("faster kernels win only if the run is no slower") {
  const double run_s = GENERATE(1.0, 1.2);
  FakeRunner runner;
  runner.times = [&](const job::LaunchConfig& config, int) {
    return config.work_group == square_group ? Timing{run_s, 0.1} : Timing{1, 0.3};
  };
  const SearchResult result = search(some_space(), runner, 1000);
  CHECK(result.verdict == (run_s == 1 ? Verdict::faster_kernels : Verdict::untuned));
  CHECK((winner_of(result).work_group == square_group) == (run_s == 1));
}

TEST_CASE("a gain within the noise is not kept") {
  const double jitter_s = GENERATE(0.0, 0.05);
  FakeRunner runner;
  runner.times = [&](const job::LaunchConfig& config, int run) {
    return Timing{(config.chunk == wide_chunk ? 0.88 : 1) + jitter_s * (run % 5), 0.3};
  };
  CHECK(search(some_space(), runner, 1000).verdict ==
        (jitter_s == 0 ? Verdict::faster_run : Verdict::untuned));
}

TEST_CASE("a configuration that was lucky once is not kept") {
  FakeRunner runner;
  bool was_lucky = false;
  runner.times = [&](const job::LaunchConfig& config, int) {
    return Timing{config.chunk == wide_chunk && !std::exchange(was_lucky, true) ? 0.5 : 1, 0.3};
  };
  const SearchResult result = search(some_space(), runner, 1000);
  CHECK(result.finalists.size() == 2);
  CHECK(result.verdict == Verdict::untuned);
}

TEST_CASE("a configuration with other pixels is rejected, however fast") {
  FakeRunner runner;
  runner.checks = [](const job::LaunchConfig& config) {
    return Runner::Check{config.chunk == wide_chunk ? 8U : 7U};
  };
  runner.times = [](const job::LaunchConfig& config, int) {
    return Timing{config.chunk == wide_chunk ? 0.1 : 1, 0.3};
  };
  const SearchResult result = search(some_space(), runner, 1000);
  CHECK(result.verdict == Verdict::untuned);
  CHECK(std::ranges::count(result.candidates, "it gives other pixels", &Candidate::obstacle) == 1);
}

TEST_CASE("the search keeps to its time, and counts what it leaves out") {
  const double seconds = GENERATE(3, 10, 20, 30, 45);
  FakeRunner runner;
  runner.times = [](const job::LaunchConfig&, int run) {
    return Timing{1.0 / (1 + run), 1.0 / (1 + run)};
  };
  const SearchResult result = search(some_space(), runner, seconds);
  CHECK(runner.clock_s <= seconds);
  CHECK(result.candidates.size() + result.untried == 9);
  CHECK((result.verdict == Verdict::out_of_time) == (result.candidates.size() == 1));
}

}  // namespace millrace::tune
