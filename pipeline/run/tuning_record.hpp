#pragma once

#include <optional>
#include <string>

#include "device/discovery.hpp"
#include "job/job.hpp"
#include "job/request.hpp"
#include "plan/limits.hpp"
#include "plan/work.hpp"

namespace millrace::run {

/// The parts of a shape that are set, as keys of `resources` with their values.
job::Request::Settings settings_of(const job::LaunchConfig& shape);

/// Where the fastest shape is remembered for one device, driver and set of kernels. Images of any
/// size share it. docs/reference/stored-formats.md has its format.
class TuningRecord {
 public:
  TuningRecord() = default;
  TuningRecord(const device::Info& device, const plan::Work& work, const plan::KernelStyle& style,
               const job::Resources& resources);

  /// Empty if nothing is remembered, or it cannot be read. The chunk and the slots are left out if
  /// they were found for other files or under other caps.
  std::optional<job::LaunchConfig> recall() const;
  /// This and forget() throw ErrorKind::file if the cache cannot be written.
  void remember(const job::LaunchConfig& shape) const;
  void forget() const;

 private:
  std::string key_;
  std::string circumstances_;
};

}  // namespace millrace::run
