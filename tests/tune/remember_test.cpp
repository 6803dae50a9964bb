#include "tune/search.hpp"

#include <cstdlib>
#include <fstream>

#include "batch/tuning_record.hpp"
#include "millrace/error.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"

namespace millrace::tune {
namespace {

const job::LaunchConfig plain{Size{512, 512}, 1, Size{64, 4}, Size{1, 1}};
const job::LaunchConfig wider{Size{2048, 512}, 1, Size{64, 4}, Size{1, 1}};
const job::LaunchConfig squarer{Size{512, 512}, 1, Size{16, 16}, Size{1, 1}};

/// The chunk and the work-group were searched, and the wider chunk won.
SearchResult wider_won() {
  return {.candidates = {{plain}, {squarer}, {wider}},
          .finalists = {{plain}, {wider}},
          .verdict = SearchResult::Verdict::faster_run,
          .winner = 1};
}

void set_cache_home(const std::filesystem::path& folder) {
  REQUIRE(setenv("XDG_CACHE_HOME", folder.c_str(), 1) == 0);  // NOLINT(concurrency-mt-unsafe)
}

}  // namespace

TEST_CASE("only what won is remembered, beside older fields that were not searched") {
  CHECK(config_to_remember(wider_won(), {}) == job::LaunchConfig{.chunk = wider.chunk});
  CHECK(config_to_remember(wider_won(), {.buffers = 3, .work_group = Size{8, 8}}) ==
        job::LaunchConfig{.chunk = wider.chunk, .buffers = 3});
}

TEST_CASE("a search that is cut short forgets nothing") {
  const job::LaunchConfig previous{.work_group = Size{8, 8}};
  SearchResult result = wider_won();
  result.winner = 0;
  result.verdict = SearchResult::Verdict::untuned;
  CHECK(config_to_remember(result, previous) == job::LaunchConfig{});
  result.untried = 1;
  CHECK(config_to_remember(result, previous) == previous);
}

TEST_CASE("a record is kept for its own driver, and its chunk for its own caps") {
  const test::ScratchFolder folder;
  set_cache_home(folder.path());
  const auto key_for = [](const std::string& driver, const job::Resources& resources) {
    return plan::tuning_key_of({.driver = driver}, {}, {}, resources);
  };
  const plan::TuningKey key = key_for("1.0", {});
  batch::store_tuning(key, wider);
  CHECK(batch::recall_tuning(key) == wider);
  CHECK_FALSE(batch::recall_tuning(key_for("1.1", {})));
  CHECK(batch::recall_tuning(key_for("1.0", {.threads = 1})) ==
        job::LaunchConfig{.work_group = wider.work_group, .work_item = wider.work_item});
  batch::store_tuning(key, {});
  CHECK_FALSE(batch::recall_tuning(key));

  std::ofstream(folder / "file") << "in the way";
  set_cache_home(folder / "file");
  CHECK_THROWS_WITH(batch::store_tuning(key_for("1.0", {}), wider),
                    ContainsSubstring("cannot create"));
}

TEST_CASE("a record of an earlier release is overridden by a new one, and forgotten with it") {
  const test::ScratchFolder folder;
  set_cache_home(folder.path());
  const plan::TuningKey earlier{.device = "device\n", .kernels = "median 3 1 0\n"};
  const plan::TuningKey current{.device = "device\n", .kernels = "median 3 1 0 0\n"};
  batch::store_tuning(earlier, wider);
  CHECK(batch::recall_tuning(current) == wider);
  CHECK_FALSE(batch::recall_tuning({.device = "device\n", .kernels = "median 3 2 0 0\n"}));
  batch::store_tuning(current, squarer);
  CHECK(batch::recall_tuning(current) == squarer);
  batch::store_tuning(current, {});
  CHECK_FALSE(batch::recall_tuning(current));
}

}  // namespace millrace::tune
