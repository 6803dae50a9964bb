#pragma once

#include <cstdint>
#include <vector>

#include "plan/describe.hpp"

// A stage that reads along t or z cuts the job's graph. The passes before the cut put planes into a
// ring buffer, and the passes after it read several of those at once.
namespace millrace::plan {

/// A graph::PlaneRing with its slots and its place.
struct Ring {
  graph::PlaneRing ring;
  std::string label;       ///< The stage that reads it.
  Store store;             ///< Describes one plane, as it is written.
  StoreId store_id = 0;    ///< Passes write this store, and read the next.
  PlaneSeries planes;      ///< All that pass through the ring.
  std::int64_t slots = 0;  ///< 0 if no output depends on the ring.
  std::int64_t most_read_planes = 1;
  // A slot of a volume's ring holds a whole volume. The next two are only for such a ring.
  SampleType result_type = SampleType::uint8;
  int round = 0;  ///< As Measurement::round.

  bool is_volume() const { return ring.function != nullptr; }

  /// The slot of a plane, by its index in `planes`.
  std::int64_t slot_of(std::int64_t index) const;
  std::int64_t plane_bytes() const { return store.layout.grid.image.area() * store.pixel_bytes(); }
  /// The size of the ring on a device, with room for a last vector to run over its end.
  std::int64_t device_bytes() const;
};

/// The planes of a node, in a series whose planes in the inputs are `input`. An axis along which
/// the node does not vary has a single position, unless `is_broadcast`.
PlaneSeries planes_along(const graph::StackAxes& axes, PlaneSeries input, bool is_broadcast);

/// The products of a job's outputs: one for each, which outputs with the same axes share.
std::vector<Product> output_products(const Description& description);

/// Whether any output depends on one of Description::rings.
bool is_ring_needed(const Description& description, std::size_t ring);

/// Sizes the rings of a job, and places them all in files. `real` is the type in which kernels
/// compute.
std::vector<Ring> size_rings(const Description& description, const PlaneSeries& input,
                             SampleType real);

/// Moves rings to the device while they fit in `room_bytes` together, and returns what they take.
std::int64_t make_resident(std::vector<Ring>& rings, std::int64_t room_bytes,
                           std::int64_t max_alloc_bytes);

/// Returns the job with the types and the places of its rings in their reads and writes.
Description with_rings(Description description, const std::vector<Ring>& rings);

/// The store through which passes read a ring.
Store read_store_of(const Ring& ring);

}  // namespace millrace::plan
