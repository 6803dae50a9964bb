#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "exec/destination.hpp"
#include "exec/open_store.hpp"
#include "objects/volume.hpp"
#include "plan/rings.hpp"

namespace millrace::exec {

/// Takes the planes of a ring to its objects::VolumeFunction, one volume at a time, and gives the
/// results to later passes. Planes are indices into Ring::planes.
class OpenVolume {
 public:
  /// `ring` must outlive this object.
  OpenVolume(const plan::Ring& ring, objects::Workspace workspace);

  /// The planes of the volume that holds `plane`, from its first slice to its last.
  std::vector<std::int64_t> planes_around(std::int64_t plane) const;
  std::int64_t first_plane_of(std::int64_t plane) const;
  bool has_result(std::int64_t plane) const { return results_.contains(first_plane_of(plane)); }

  /// Forgets the summaries so far, and any results that will not be read again.
  void begin_volume();
  /// Makes `store` take the tiles of a plane that are neither saved nor left to another run.
  /// `saved` may be null.
  void begin_plane(std::int64_t plane, std::shared_ptr<SavedSummaries> saved, OpenStore& store);
  /// Runs the host step, once every tile has a summary. Returns any count of objects.
  std::optional<std::int64_t> conclude(std::int64_t plane);

  void open_for_reading(std::int64_t plane, OpenStore& store) const;

  /// The pixels of the planes that have yet to be summarised for the first time.
  std::int64_t remaining_px() const;

 private:
  std::int64_t slice_of(std::int64_t plane) const;

  const plan::Ring& ring_;
  objects::Workspace workspace_;
  objects::TileSummaries summaries_;
  /// By the first plane of each volume.
  std::map<std::int64_t, std::shared_ptr<const objects::VolumeResult>> results_;
  std::int64_t begun_planes_ = 0;
};

}  // namespace millrace::exec
