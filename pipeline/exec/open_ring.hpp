#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "exec/open_store.hpp"
#include "formats/raw_blocks.hpp"
#include "plan/rings.hpp"

namespace millrace::exec {

/// Knows which planes a ring holds, and opens its stores. Planes are indices into Ring::planes.
class OpenRing {
 public:
  /// Makes the ring's file in `folder`, unless it is resident. `ring` must outlive this object.
  OpenRing(const plan::Ring& ring, const std::filesystem::path& folder);

  /// A run of planes to compute, in order, and the region that each needs.
  struct Missing {
    std::int64_t first = 0;
    std::int64_t end = 0;
    Rect region;
  };
  /// What must be computed before the ring holds `region` of a plane.
  Missing missing_for(std::int64_t plane, const Rect& region) const;
  /// The planes that the result at `position` reads, in rising order.
  std::vector<std::int64_t> planes_of(const graph::Taps& taps, PlanePosition position) const;

  /// Makes `store` take `region` of a plane. The plane's slot is empty until end_writing().
  void begin_writing(std::int64_t plane, const Rect& region, OpenStore& store);
  void end_writing(std::int64_t plane, const Rect& region);
  /// Makes `store` give the planes of the result at `position`, which the ring must hold.
  void open_for_reading(const graph::Taps& taps, PlanePosition position, OpenStore& store) const;

  /// The pixels of the planes that have yet to be computed for the first time.
  std::int64_t remaining_px() const;

 private:
  struct Content {
    std::int64_t plane = -1;
    Rect region;
  };

  bool holds(std::int64_t plane, const Rect& region) const;
  std::int64_t plane_at(PlanePosition position, std::int64_t along_axis) const;

  const plan::Ring& ring_;
  std::optional<formats::PlaneSpool> spool_;
  std::vector<Content> slots_;
  std::int64_t latest_ = -1;  ///< The plane that was written last.
  std::int64_t written_count_ = 0;
};

}  // namespace millrace::exec
