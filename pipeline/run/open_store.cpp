#include "run/open_store.hpp"

#include <utility>

#include "run/preparation.hpp"

namespace millrace::run {

void OpenStore::leave_out(const Grid& grid, std::int64_t index) {
  if (!done.at(index)) {
    done[index] = true;
    written_px += grid.rect(index).area();
  }
}

void OpenStore::keep_within(const Grid& grid, const Rect& wanted) {
  for (std::int64_t index = 0; index < grid.count(); ++index) {
    if (intersection(grid.rect(index), wanted).empty()) {
      leave_out(grid, index);
    }
  }
}

Rect OpenStore::unfinished(const Grid& grid) const {
  if (written_px == 0) {
    return Rect::of(grid.image);
  }
  Rect rest;
  for (std::int64_t index = 0; index < grid.count(); ++index) {
    rest = done[index] ? rest : bounding(rest, grid.rect(index));
  }
  return rest;
}

std::vector<OpenStore> open_stores(Preparation& prepared,
                                   const std::vector<formats::BlockSink*>& sinks) {
  std::vector<OpenStore> stores(prepared.plan.stores.size());
  for (std::size_t index = 0; index < prepared.inputs.size(); ++index) {
    stores[index].source = std::move(prepared.inputs[index]);
  }
  for (std::size_t index = 0; index < prepared.masks.size(); ++index) {
    stores[prepared.inputs.size() + prepared.outputs.size() + index].source =
        std::move(prepared.masks[index]);
  }
  for (const auto& [id, which] : prepared.parts) {
    stores[id] = {.sink = sinks.empty() ? nullptr : sinks[which.output], .part = which.part};
  }
  for (plan::StoreId id = 0; id < stores.size(); ++id) {
    stores[id].done.resize(prepared.plan.stores[id].layout.grid.count());
  }
  return stores;
}

}  // namespace millrace::run
