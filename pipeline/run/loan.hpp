#pragma once

#include <functional>
#include <future>
#include <set>

#include "device/device.hpp"
#include "memory/governor.hpp"
#include "run/budgets.hpp"

namespace millrace::run {

class Findings;

/// What an engine lends to the run of one item.
struct Loan {
  Sharing options;
  memory::Governor& governor;
  /// Returns at once.
  std::function<std::shared_future<device::Device&>(const device::Info&)> open_device;
  /// Of the head start. It is 0 once the device has been opened.
  double early_share = 0;
  Findings* findings = nullptr;
  std::set<int> lost_devices;  ///< Those that have failed earlier items of the batch.
  bool is_alone = true;        ///< In its batch.
};

}  // namespace millrace::run
