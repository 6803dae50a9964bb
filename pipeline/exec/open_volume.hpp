#pragma once

#include <cstdint>
#include <map>
#include <memory>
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
  /// `ring` must outlive this object. The Plan computes at most `most_planes` of it.
  OpenVolume(const plan::Ring& ring, std::int64_t most_planes, objects::Workspace workspace);

  /// The planes of the volume that holds `plane`, from its first slice to its last.
  std::vector<std::int64_t> planes_around(std::int64_t plane) const;
  std::int64_t first_plane_of(std::int64_t plane) const;
  bool has_result(std::int64_t plane) const { return results_.contains(first_plane_of(plane)); }

  /// Forgets the summaries so far, and makes room for another result.
  void begin_volume();
  /// Makes `store` take the tiles of a plane that are neither saved nor left to another run.
  /// `saved` may be null.
  void begin_plane(std::int64_t plane, std::shared_ptr<SavedSummaries> saved, OpenStore& store);
  /// Runs the host step, once every tile has a summary.
  objects::SharedResult conclude();

  void keep_result(std::int64_t plane, objects::SharedResult result);
  void open_for_reading(std::int64_t plane, OpenStore& store) const;

  /// The pixels of the planes that have yet to be summarised for the first time.
  std::int64_t remaining_px() const;

 private:
  std::int64_t slice_of(std::int64_t plane) const;
  /// Forgets the results if every slot is taken.
  void make_room();

  const plan::Ring& ring_;
  objects::Workspace workspace_;
  objects::TileSummaries summaries_;
  /// By the first plane of each volume.
  std::map<std::int64_t, objects::SharedResult> results_;
  std::int64_t unstarted_planes_;
};

}  // namespace millrace::exec
