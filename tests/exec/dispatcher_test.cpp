#include "simulated_pass.hpp"

namespace millrace::exec {

TEST_CASE("in any order of tasks, each block is decoded once and written once") {
  const BlockLayout input = GENERATE(tiles_of({32, 32}), tiles_of({7, 93}), rows_of(11));
  const BlockLayout output = GENERATE(tiles_of({16, 16}), tiles_of({48, 80}), rows_of(9));
  const Size chunk = GENERATE(Size{32, 32}, Size{93, 7}, Size{200, 150});
  SimulatedPass pass(input, output, chunk, GENERATE(1, 3));
  pass.attempt(GENERATE(1U, 2U));

  CHECK(pass.has_written_each_block_once());
  CHECK(pass.source->decodes() == input.grid.touching(Rect::of(SimulatedPass::image)));
  CHECK(pass.context.stats.progress.done_pixels == SimulatedPass::image.area());
  CHECK(pass.context.ledger.live() == memory::Bytes{});
}

TEST_CASE("a sequential output is written from the top down, even if it is encoded ahead") {
  BlockLayout output = rows_of(9);
  output.encodes_ahead = GENERATE(false, true);
  SimulatedPass pass(tiles_of({32, 32}), output, {64, 32});
  pass.attempt(GENERATE(1U, 2U, 3U));

  CHECK(pass.has_written_each_block_once());
  CHECK(std::ranges::is_sorted(pass.written));
}

TEST_CASE("every device gets chunks, and each chunk goes to one device") {
  SimulatedPass pass(tiles_of({32, 32}), tiles_of({16, 16}), {32, 32}, 3);
  pass.attempt(GENERATE(1U, 2U, 3U));

  std::int64_t chunks = 0;
  for (const DeviceState& state : pass.states) {
    CHECK(state.report.chunks > 0);
    chunks += state.report.chunks;
  }
  CHECK(chunks == pass.planned.schedule.walk.chunks.count());
}

TEST_CASE("after a failure no task starts, and a second attempt writes just the rest") {
  SimulatedPass pass(tiles_of({32, 32}), tiles_of({48, 16}), {64, 32});
  const int failing = GENERATE(0, 1, 20, 61, 130);
  const auto fail_one_task = [&](int count) {
    if (count == failing) {
      fail(ErrorKind::device, "lost");
    }
  };
  CHECK_THROWS_WITH(pass.attempt(1, fail_one_task), "lost");
  CHECK(pass.tasks_after_failure == 0);
  CHECK(pass.context.ledger.live() == memory::Bytes{});

  pass.attempt(2);
  CHECK(pass.has_written_each_block_once());
}

TEST_CASE("a cancellation ends the pass, with every written block on record") {
  SimulatedPass pass(tiles_of({32, 32}), tiles_of({16, 16}), {32, 32});
  const auto cancel_midway = [&](int count) {
    if (count == 120) {
      pass.stop.request_stop();
    }
  };
  CHECK_THROWS_AS(pass.attempt(1, cancel_midway), Error);

  const std::vector<bool>& done = pass.stores[1].done;
  CHECK_FALSE(pass.written.empty());
  CHECK(pass.written.size() < done.size());
  CHECK(std::ranges::count(done, true) == std::ssize(pass.written));
}

TEST_CASE("only the blocks that the wanted ones depend on are decoded") {
  SimulatedPass pass(tiles_of({32, 32}), tiles_of({32, 32}), {32, 32});
  const Rect wanted{64, 64, 32, 32};
  pass.stores[1].skip_outside(wanted);
  pass.attempt(1);

  CHECK(pass.written == pass.stores[1].grid().touching(wanted));
  CHECK(pass.source->decodes() == pass.stores[0].grid().touching(wanted.grown(2, 2)));
}

}  // namespace millrace::exec
