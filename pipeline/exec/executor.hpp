#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "exec/destination.hpp"
#include "exec/open_ring.hpp"
#include "exec/open_volume.hpp"
#include "exec/plane_run.hpp"

namespace millrace::exec {

/// Runs the Plans of one job. It computes the blocks that a Destination lacks, and only what those
/// depend on. It decides which plane is computed when, and leaves each to a PlaneRun.
class Executor {
 public:
  Executor(plan::BoundJob& bound, RunContext& context, Destination& destination)
      : bound_(bound), context_(context), destination_(destination), shared_{bound, context} {}

  /// Starts to decode the job's first blocks, for the first Plan to use.
  void prefetch();

  /// Runs the steps of each of the Plan's planes. If a device fails or runs out of memory, the
  /// others go on. If the last runs out, the pass is scheduled again with less. Returns false,
  /// before any work, if the device has no room for the Plan's resident rings.
  bool run(const plan::Plan& plan);

 private:
  using Steps = std::vector<const plan::Step*>;

  void start_devices();
  bool hold_device();
  void open_rings();
  /// Gives up the rings and the device, which refer to the Plan.
  void close_rings();
  void run_planes();
  void run_output_plane(std::int64_t plane);
  /// Measures the images that lie before rings, for a Plan in which no output reads those.
  void measure_before_rings();
  Steps steps_of(plan::Product product) const;

  /// Counts the stacks that the steps need, and opens the inputs that they read.
  PlaneRun begin_plane(PlanePosition position, const Steps& steps);
  /// Supplies the planes that a run reads of rings, and runs its steps. `later_px` is the work on
  /// the outputs that follows it, for progress.
  void complete_plane(PlaneRun& run, std::int64_t later_px);
  void fill_ring(std::size_t ring, std::size_t series, std::int64_t plane, const Rect& region,
                 std::int64_t later_px);
  /// Gives a run its plane of a volume's result, which it computes first if need be.
  void supply_volume(PlaneRun& run, plan::StoreId store, std::int64_t later_px);
  /// Summarises the tiles of the volume that holds a plane of a ring.
  void summarise_volume(std::size_t ring, std::size_t series, std::int64_t plane,
                        std::int64_t later_px);
  /// Summarises this shard's share of a ring, if the present round of measuring is the ring's.
  void summarise_share(std::size_t ring, std::size_t series);

  /// Gives the joined counts of each measurement among `steps` that spans other planes than
  /// `position`. It counts those planes if no earlier call has.
  StackCounts count_stacks(PlanePosition position, const Steps& steps);
  /// `steps` end with the measurement's host step.
  std::optional<Counts> count_planes(const std::vector<PlanePosition>& planes, const Steps& steps);

  plan::BoundJob& bound_;
  RunContext& context_;
  Destination& destination_;
  SharedByPlanes shared_;
  std::jthread reading_ahead_;

  // The rest belongs to the present Plan.
  const plan::Plan* plan_ = nullptr;
  /// Each of Plan::rings is in one of these two, by its index.
  std::map<std::size_t, OpenRing> rings_;
  std::map<std::size_t, OpenVolume> volumes_;
  /// The joined counts of recent stacks, by their first plane.
  std::map<PlanePosition, StackCounts> counted_stacks_;
  /// For each store of an input, the planes that have been read.
  std::map<plan::StoreId, std::vector<bool>> read_planes_;
};

}  // namespace millrace::exec
