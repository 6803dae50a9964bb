#pragma once

#include <string>
#include <vector>

#include "plan/budgets.hpp"
#include "plan/work.hpp"

namespace millrace::plan {

/// Identifies what `millrace tune` has stored for a Plan. Images of any size share a key.
struct TuningKey {
  std::string device;   ///< The device, its driver and the precision.
  std::string kernels;  ///< Each pass's reads, calls and writes.
  std::string layout;   ///< The files' blocks and the caps, on which the best chunk depends.

  /// The key under which a record is stored.
  std::string text() const { return device + kernels; }

  /// Selects the stored keys that describe the same work as this key. A key of an earlier release
  /// may have fewer arguments in its calls, and other generated code.
  std::vector<std::string> select_matching(std::vector<std::string> stored_keys) const;
};

/// The text of a key is part of the stored format of tuning records.
TuningKey tuning_key_of(const DeviceInfo& device, const Work& work, const KernelStyle& style,
                        const job::Resources& resources);

}  // namespace millrace::plan
