#include "exec/open_ring.hpp"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

namespace millrace::exec {

OpenRing::OpenRing(const plan::Ring& ring, const std::filesystem::path& folder)
    : ring_(ring), slots_(ring.slots) {
  const plan::Store& store = ring.store;
  if (ring.slots > 0 && !store.is_resident) {
    spool_.emplace(folder, ImageInfo{store.layout.grid.image, store.bands, store.type},
                   store.layout.grid.block, ring.slots);
  }
}

bool OpenRing::holds(std::int64_t plane, const Rect& region) const {
  const Content& content = slots_[ring_.slot_of(plane)];
  return content.plane == plane && content.region.contains(region);
}

OpenRing::Missing OpenRing::missing_for(std::int64_t plane, const Rect& region) const {
  if (holds(plane, region)) {
    return {};
  }
  if (ring_.ring.use != graph::PlaneRing::Use::running) {
    return {plane, plane + 1, region};
  }
  // The totals along a slow axis grow side by side, so that the input is read in its own order.
  const char axis = ring_.ring.axis;
  const std::int64_t length = ring_.planes.axis(axis).size * ring_.planes.stride_of(axis);
  const std::int64_t start = plane / length * length;
  if (latest_ >= start && latest_ < plane && holds(latest_, region)) {
    return {latest_ + 1, plane + 1, slots_[ring_.slot_of(latest_)].region};
  }
  return {start, plane + 1, region};
}

std::int64_t OpenRing::plane_at(PlanePosition position, std::int64_t along_axis) const {
  return ring_.planes.index_of(position.with(ring_.ring.axis, along_axis));
}

std::vector<std::int64_t> OpenRing::planes_of(const graph::Taps& taps,
                                              PlanePosition position) const {
  std::set<std::int64_t> positions{taps.centre};
  for (const graph::Tap& tap : taps.list) {
    positions.insert(tap.position);
  }
  positions.erase(-1);
  std::vector<std::int64_t> planes;
  std::ranges::transform(positions, std::back_inserter(planes),
                         [&](std::int64_t along_axis) { return plane_at(position, along_axis); });
  return planes;
}

void OpenRing::begin_writing(std::int64_t plane, const Rect& region, OpenStore& store) {
  store.ring_slot = ring_.slot_of(plane);
  slots_[store.ring_slot] = {};
  store.skip_outside(region);
  if (spool_) {
    store.sink = spool_->sink(store.ring_slot);
  }
}

void OpenRing::end_writing(std::int64_t plane, const Rect& region) {
  slots_[ring_.slot_of(plane)] = {plane, region};
  latest_ = plane;
  ++written_count_;
}

void OpenRing::open_for_reading(const graph::Taps& taps, PlanePosition position,
                                OpenStore& store) const {
  const std::vector<std::int64_t> planes = planes_of(taps, position);
  std::vector<std::int64_t> slots;
  for (const std::int64_t plane : planes) {
    slots.push_back(ring_.slot_of(plane));
    ensure(slots_[slots.back()].plane == plane, "a ring holds all the planes of a window");
  }
  // A kernel sees a resident ring whole, and of a ring in a file only the planes that it reads.
  const auto place_of = [&](std::int64_t along_axis) -> double {
    if (along_axis < 0) {
      return -1;
    }
    const auto nth =
        std::ranges::lower_bound(planes, plane_at(position, along_axis)) - planes.begin();
    return static_cast<double>(spool_ ? nth : slots[nth]);
  };
  store.taps = {static_cast<double>(taps.list.size()),
                static_cast<double>(position.along(ring_.ring.axis)), place_of(taps.centre)};
  for (const graph::Tap& tap : taps.list) {
    store.taps.insert(store.taps.end(), {place_of(tap.position), tap.weight});
  }
  store.read_planes = std::ssize(planes);
  if (spool_) {
    store.source = spool_->source(std::move(slots));
  }
}

std::int64_t OpenRing::remaining_px() const {
  const std::int64_t planes = slots_.empty() ? 0 : ring_.planes.count - written_count_;
  return std::max<std::int64_t>(planes, 0) * ring_.store.layout.grid.image.area();
}

}  // namespace millrace::exec
