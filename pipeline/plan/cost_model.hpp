#pragma once

#include <vector>

#include "plan/bounds.hpp"
#include "plan/fusion.hpp"
#include "plan/limits.hpp"
#include "plan/schedule.hpp"

namespace millrace::plan {

/// Rough times of one pass, which are good only for ranking its schedules. It refers to the
/// arguments of its constructor.
class CostModel {
 public:
  /// `whole` surveys the pass as one chunk.
  CostModel(const Pass& pass, const Program& program, const std::vector<Store>& stores,
            const Limits& limits, const Bounds& whole)
      : pass_(pass), program_(program), stores_(stores), limits_(limits), whole_(whole) {}

  /// Of one launch.
  double kernel_s(const Kernel& kernel, const Bounds& chunk) const;
  /// Of the whole pass, as are the rest.
  double decoded_bytes(const Bounds& chunk, const Bounds& band) const;
  double pass_s(const Bounds& chunk, const Bounds& band, const Buffers& sizes) const;
  /// Of the writes that ask for the device, wherever the schedule deflates them.
  double deflating_s(const Schedule& schedule) const;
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
