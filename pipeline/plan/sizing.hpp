#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "plan/bounds.hpp"
#include "plan/cost_model.hpp"
#include "plan/fusion.hpp"
#include "plan/limits.hpp"
#include "plan/schedule.hpp"

namespace millrace::plan {

/// The largest buffer. Kernels index it with an `int`, and NVIDIA's driver hangs or fails on a
/// larger one.
constexpr std::int64_t max_buffer_bytes = std::numeric_limits<std::int32_t>::max();

/// Estimates the memory and the time that one pass takes in chunks of a given size. It keeps
/// references to the arguments of its constructor.
class Footprint {
 public:
  Footprint(const Pass& pass, const Program& program, const std::vector<Store>& stores,
            const Limits& limits);
  Footprint(const Footprint&) = delete;
  Footprint& operator=(const Footprint&) = delete;

  Size image() const { return pass_.size(); }
  /// The smallest chunk that is whole blocks of every full-size write, or else the image's side.
  Size unit() const { return unit_; }
  /// The largest chunk that every written store allows.
  Size largest_chunk() const;
  const Pass& pass() const { return pass_; }

  Bounds bounds(Size chunk, Thoroughness thoroughness) const;
  Buffers buffers(const Bounds& chunk) const;
  std::int64_t device_bytes(const Buffers& buffers, int host_slots) const;
  /// The host memory with the narrowest swaths, one worker for each store and nothing read ahead.
  std::int64_t least_host_bytes(const Bounds& chunk) const;
  double longest_launch_ms(const Bounds& chunk) const;
  /// The cost of the pass as one chunk, where nothing is done twice.
  double ideal_cost_s() const;
  /// Whether a schedule leaves to the host an input whose job asks for the device's decoder.
  bool lacks_asked_decoder(const Schedule& schedule) const;
  double fixed_cost_s(Size chunk) const { return costs_.fixed_s(chunk); }

  /// The fastest way to run such chunks within the limits, if there is any.
  std::optional<Schedule> arrange(const Bounds& chunk, Thoroughness thoroughness) const;

 private:
  std::optional<Schedule> arrange(const Bounds& chunk, Thoroughness thoroughness,
                                  const std::vector<EncodedWrite>& encoded,
                                  const std::vector<DecodedRead>& decoded) const;
  /// The reads that the device should decode, with the batches that it would like.
  std::vector<DecodedRead> decoded_reads() const;
  std::int64_t device_bytes(const Schedule& schedule) const;
  std::vector<Launching> launchings(const Bounds& chunk) const;
  bool is_whole_blocks(Size chunk, StoreId store) const;
  int wanted_slots(const Bounds& chunk) const;
  bool has_small_buffers(const Schedule& schedule) const;
  bool fit_device(Schedule& schedule, const Bounds& chunk) const;
  bool fit_host(Schedule& schedule, const Bounds& chunk, Thoroughness thoroughness) const;
  /// Shrinks the decoders' batches until they fit. Returns false if none do, or if the host would
  /// be faster and the job has left the choice open.
  bool fit_decoders(Schedule& schedule) const;
  /// The widths of swath to try, in pixels, from the widest down.
  std::vector<std::int64_t> swath_widths(Size chunk) const;
  /// Gives the schedule as many workers as fit in host memory, and returns their number.
  std::optional<int> fit_workers(Schedule& schedule, const Bounds& chunk,
                                 const Bounds& swath) const;
  /// Sets each store's IoAllocation and the host memory. With 0 `workers`, a store has one worker,
  /// which does nothing while a chunk is in flight.
  void allocate_io(Schedule& schedule, const Bounds& chunk, const Bounds& swath, int workers) const;
  std::int64_t carried_bytes(const Bounds& chunk, const Bounds& swath) const;

  const Pass& pass_;
  const Program& program_;
  const std::vector<Store>& stores_;
  const Limits& limits_;
  Bounds whole_;
  CostModel costs_;
  std::int64_t swath_unit_px_;
  Size unit_{1, 1};
};

/// Schedules the chunk that the limits ask for, if it fits. Otherwise it takes the smallest chunk
/// that is nearly as fast as any, since small chunks overlap better and leave memory to others.
/// Empty if no chunk fits.
std::optional<Schedule> choose_schedule(const Footprint& footprint, const Limits& limits);

}  // namespace millrace::plan
