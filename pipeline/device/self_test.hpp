#pragma once

#include <string>
#include <vector>

#include "device/discovery.hpp"

// Short tests that find a driver which gives wrong results with no error. A pass is kept in the
// cache for each driver, so it costs a warm start one small read. A failure is kept only by the
// process. An error of OpenCL is no verdict: the run will meet it too, and report it.
namespace millrace::device {

bool computes_correctly(const Info& info);
/// It compiles the device's encoder, so ask only when that is wanted.
bool deflates_correctly(const Info& info);

struct Selection {
  std::vector<Info> devices;  ///< At least one, the best first.
  /// Of the devices and drivers that might have served better, had they worked.
  std::vector<std::string> warnings;
};

/// choose_devices(), among those that compute correctly. It tests only those that it would choose.
/// Throws ErrorKind::device if none is left, or if one that fails was asked for by its index.
Selection select_devices(const job::DeviceChoice& choice);

/// Says that the device does not compute correctly.
std::string self_test_failure_message(const Info& info);

}  // namespace millrace::device
