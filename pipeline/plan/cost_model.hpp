#pragma once

#include <vector>

#include "plan/bounds.hpp"
#include "plan/fusion.hpp"
#include "plan/limits.hpp"
#include "plan/schedule.hpp"

namespace millrace::plan {

/// Estimates the times of one pass, only well enough to rank its schedules. It keeps references to
/// the arguments of its constructor.
class CostModel {
 public:
  /// `whole` is the bounds of the pass as a single chunk.
  CostModel(const Pass& pass, const Program& program, const std::vector<Store>& stores,
            const Limits& limits, const Bounds& whole)
      : pass_(pass), program_(program), stores_(stores), limits_(limits), whole_(whole) {}

  /// The time of one launch.
  double kernel_s(const Kernel& kernel, const Bounds& chunk) const;
  /// The bytes that the whole pass decodes, counting blocks that are decoded again.
  double decoded_bytes(const Bounds& chunk, const Bounds& swath) const;
  /// The part of a pass's time that depends only on the number of its chunks.
  double fixed_s(Size chunk) const;
  double pass_s(const Bounds& chunk, const Bounds& swath, const Buffers& sizes) const;
  /// The time to encode the writes that ask for the device, wherever the schedule does that.
  double encoding_s(const Schedule& schedule) const;
  /// How much longer the schedule takes to decode a store than the `wanted` read would.
  double decoding_delay_s(const DecodedRead& wanted, const Schedule& schedule) const;
  /// The price of the schedule's device memory.
  double holding_s(const Schedule& schedule) const;

 private:
  const Pass& pass_;
  const Program& program_;
  const std::vector<Store>& stores_;
  const Limits& limits_;
  const Bounds& whole_;
};

}  // namespace millrace::plan
