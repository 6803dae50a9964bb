#include "plan/read_ahead.hpp"

#include <algorithm>
#include <vector>

namespace millrace::plan {

void add_read_ahead(Plan& plan, const Limits& limits) {
  Schedule& schedule = plan.passes.front().schedule;
  std::vector<StoreId> coded;
  for (const auto& [id, staffing] : schedule.stores) {
    if (!plan.passes.front().pass.writes_to(id) && plan.stores[id].layout.is_compressed) {
      coded.push_back(id);
    }
  }
  const std::int64_t spare_bytes =
      std::min(limits.read_ahead_bytes, limits.host_bytes - schedule.host_bytes);
  for (const StoreId id : coded) {
    const Store& store = plan.stores[id];
    Staffing& staffing = schedule.stores.at(id);
    const std::int64_t blocks = std::min(spare_bytes / std::ssize(coded) / store.block_bytes(),
                                         store.layout.grid.count() - staffing.blocks);
    staffing.blocks += blocks;
    schedule.host_bytes += blocks * store.block_bytes();
  }
}

}  // namespace millrace::plan
