#pragma once

#include <string>

#include "plan/budgets.hpp"
#include "plan/work.hpp"

namespace millrace::plan {

/// Identifies what `millrace tune` has stored for a Plan. Images of any size share a key.
struct TuningKey {
  std::string kernels;  ///< The device, its driver and the kernels.
  std::string layout;   ///< The files' blocks and the caps, on which the best chunk depends.
};

/// The text of a key is part of the stored format of tuning records, so it must not change.
TuningKey tuning_key_of(const DeviceInfo& device, const Work& work, const KernelStyle& style,
                        const job::Resources& resources);

}  // namespace millrace::plan
