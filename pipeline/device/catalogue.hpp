#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "job/job.hpp"

namespace millrace::device {

/// What a driver says of a device.
struct Info {
  int index = 0;
  std::string name;
  std::string type;  ///< "gpu", "cpu" or "other".
  std::string platform;
  std::string driver;
  std::int64_t memory_bytes = 0;
  std::int64_t max_alloc_bytes = 0;
  std::int64_t local_bytes = 0;
  std::int64_t constant_bytes = 0;
  std::int64_t max_work_group = 0;
  int compute_units = 0;
  bool has_float64 = false;
  bool unified_memory = false;

  /// What was compiled or tuned for one device serves any with the same identity.
  std::string identity() const { return platform + '\n' + name + '\n' + driver; }
};

/// Throws ErrorKind::device, with what to install, if there is none.
std::vector<Info> list_devices();

/// Throws ErrorKind::device, listing the devices, if none is of the kind asked for.
const Info& choose_device(const std::vector<Info>& devices, const job::DeviceChoice& choice);

}  // namespace millrace::device
