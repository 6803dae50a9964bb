#pragma once

#include <functional>
#include <future>

#include "device/device.hpp"
#include "job/job.hpp"
#include "memory/governor.hpp"
#include "run/budgets.hpp"
#include "run/findings.hpp"
#include "trace/recorder.hpp"

namespace millrace::run {

/// What an engine lends to the run of one item.
struct Loan {
  Sharing options;
  memory::Governor& governor;
  /// Returns at once.
  std::function<std::shared_future<device::Device&>(const device::Info&)> open_device;
  /// Of the head start. It is 0 once the device has been opened.
  double early_share = 0;
  Findings* findings = nullptr;
};

/// Takes every plane of the job's inputs to its outputs. A failure is returned in Report::error.
Report run_item(const job::Job& job, const Loan& loan, const Observer& observer,
                trace::Recorder* recorder);

}  // namespace millrace::run
