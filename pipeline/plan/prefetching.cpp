#include "plan/prefetching.hpp"

#include <algorithm>
#include <utility>

#include "core/units.hpp"
#include "memory/machine.hpp"
#include "plan/bounds.hpp"
#include "plan/planner.hpp"

namespace millrace::plan {
namespace {

/// Whether a device will probably decode the input, if it turns out to be a GPU of middling size.
bool expects_device_decoder(CodecChoice asked, const Store& store, const Rect& pixels, int cores) {
  const Limits limits{.compute_units = 40, .threads = cores, .cores = cores};
  return asked == CodecChoice::device ||
         (asked == CodecChoice::automatic &&
          device_decodes_sooner(store, store.layout.grid.span(pixels).area(), limits));
}

/// Divides `budget_bytes` between the readers of one input and the blocks that they decode.
IoAllocation prefetch_allocation(const Store& store, const Rect& needed, std::int64_t budget_bytes,
                                 int threads) {
  // Tiny blocks cost more to keep track of than to decode.
  constexpr std::int64_t most_blocks = 16'384;
  // Faults of small pages would hold up the starting driver, so blocks lie in slabs of huge pages.
  constexpr std::int64_t slab_bytes = 32 * mib;

  const BlockLayout& layout = store.layout;
  const std::int64_t needed_blocks = layout.grid.span(needed).area();
  const std::int64_t readers =
      std::min({std::int64_t{layout.sequential ? 1 : threads}, needed_blocks,
                budget_bytes / (2 * layout.worker_bytes + store.block_bytes())});
  const std::int64_t fitting_blocks =
      (budget_bytes - readers * layout.worker_bytes) / store.block_bytes();
  return {.workers = static_cast<int>(readers),
          .blocks = std::min({fitting_blocks, needed_blocks, most_blocks}),
          .slab_blocks = divide_up(slab_bytes, store.block_bytes())};
}

}  // namespace

Prefetching plan_prefetch(BoundJob& bound, std::int64_t budget_bytes) {
  const std::shared_ptr<const Description> description = bound.description(0);
  if (bound.job().wanted_tiles() != nullptr || !description->rings.empty()) {
    return {};
  }
  std::vector<Pass> passes =
      earlier_passes(description->graph, description->writes, description->tiles);
  if (passes.empty()) {
    passes = passes_by_size(description->graph, description->writes);
  }
  PlannedPass planned{std::move(passes.front())};
  const Size size = planned.pass.size();
  planned.schedule.walk.chunks = {size, size};

  std::vector<Store> stores;
  stores.reserve(bound.job().inputs.size());
  for (std::size_t input = 0; input < bound.job().inputs.size(); ++input) {
    stores.push_back(input_store(bound, {input}, 0));
  }
  const int cores = bound.job().resources.threads.value_or(memory::usable_cores());
  Prefetching prefetching;
  std::map<StoreId, Rect> needed;
  for (const auto& [id, pixels] : infer_bounds(planned.pass, Rect::of(size)).stores) {
    if (id < stores.size() && !pixels.empty() && !stores[id].layout.is_spooled) {
      const bool is_for_host = stores[id].layout.is_compressed &&
                               !expects_device_decoder(bound.job().inputs[id].reading.decoder,
                                                       stores[id], pixels, cores);
      (is_for_host ? needed : prefetching.reading_ahead)[id] = pixels;
    }
  }

  const int threads = cores - 1;  // One core is left to the driver.
  const auto inputs = static_cast<int>(needed.size());
  for (const auto& [id, pixels] : needed) {
    const Store& store = stores[id];
    const IoAllocation allocation =
        prefetch_allocation(store, pixels, budget_bytes / inputs, std::max(threads / inputs, 1));
    if (allocation.workers > 0) {
      planned.schedule.stores[id] = allocation;
      planned.schedule.host_bytes +=
          allocation.workers * store.layout.worker_bytes + allocation.blocks * store.block_bytes();
    }
  }
  if (!planned.schedule.stores.empty()) {
    prefetching.decoding = {std::move(stores), {std::move(planned)}};
  }
  return prefetching;
}

}  // namespace millrace::plan
