#include "exec/prefetch.hpp"

#include <optional>

#include "simulated_pass.hpp"

namespace millrace::exec {
namespace {

constexpr std::int64_t prefetched_blocks = 6;

/// A simulated pass whose input is being prefetched, on a real flow graph.
struct PrefetchedPass : SimulatedPass {
  explicit PrefetchedPass(const BlockLayout& input, std::int64_t damaged = -1)
      : SimulatedPass(input, tiles_of({16, 16}), {200, 32}) {
    source->damaged = damaged;
    plan::PlannedPass decoding{planned.pass};
    decoding.schedule.walk.chunks = {image, image};
    decoding.schedule.stores[0] = {
        .workers = input.sequential ? 1 : 3, .blocks = prefetched_blocks, .slab_blocks = 4};
    decoding.schedule.host_bytes = prefetched_blocks * input.grid.block.area();
    prefetch.emplace(plan::ScheduledWork{{stores[0].store}, {decoding}},
                     plan::BoundJob::Sources{source}, context);
  }
  PrefetchedPass(const PrefetchedPass&) = delete;
  PrefetchedPass& operator=(const PrefetchedPass&) = delete;
  ~PrefetchedPass() { stores.clear(); }

  void hand_over() { prefetch.value().hand_over(stores, context.stats); }

  std::optional<Prefetch> prefetch;
};

}  // namespace

TEST_CASE("a prefetch decodes the first blocks that fit, and the pass does not do so again") {
  const BlockLayout input = GENERATE(tiles_of({32, 32}), rows_of(8));
  PrefetchedPass pass(input);
  CHECK(pass.source->decodes(prefetched_blocks) == std::vector<std::int64_t>{0, 1, 2, 3, 4, 5});
  pass.hand_over();
  pass.attempt(1);

  CHECK(pass.has_written_each_block_once());
  CHECK(std::ssize(pass.source->decodes()) == input.grid.count());
  CHECK(pass.context.stats.decoded_bytes == SimulatedPass::image.area());
  if (input.sequential) {
    CHECK(pass.source->readers == 1);
  }
  pass.prefetch.reset();
  CHECK(pass.governor.granted().host == 0);
}

TEST_CASE("a prefetch that is stopped at any moment loses no block") {
  PrefetchedPass pass(GENERATE(tiles_of({32, 32}), rows_of(8)));
  pass.source->decodes(GENERATE(0, 1, 3));
  pass.hand_over();
  pass.attempt(1);

  CHECK(pass.has_written_each_block_once());
  CHECK(std::ssize(pass.source->decodes()) == pass.stores[0].grid().count());
}

TEST_CASE("a sequential input starts again from the top if a prefetched block is gone") {
  PrefetchedPass pass(rows_of(8));
  pass.source->decodes(prefetched_blocks);
  pass.hand_over();
  pass.stores[0].prefetched.blocks.erase(0);
  pass.attempt(1);

  CHECK(pass.has_written_each_block_once());
  CHECK(pass.source->readers == 2);
}

TEST_CASE("damage that a prefetch meets is reported by the pass that needs the block") {
  PrefetchedPass pass(GENERATE(tiles_of({32, 32}), rows_of(8)), 2);
  pass.source->decodes(3);
  pass.hand_over();
  CHECK_THROWS_WITH(pass.attempt(1), "damaged");
}

}  // namespace millrace::exec
