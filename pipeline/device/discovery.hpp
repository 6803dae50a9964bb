#pragma once

#include <cstdint>
#include <filesystem>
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

/// At least one, the best first. Throws ErrorKind::device, listing the devices, if one that is
/// asked for is not there.
std::vector<Info> choose_devices(std::vector<Info> devices, const job::DeviceChoice& choice);

/// "A, B"
std::string names_of(const std::vector<Info>& devices);

// The OpenCL drivers that are installed, whether or not they work. The ICD loader passes over a
// driver that fails without a word, so this reads the loader's configuration for itself.

/// A sentence for each installed driver that cannot be loaded, with the dynamic linker's reason.
const std::vector<std::string>& driver_failures();

/// The copies of oneTBB and libstdc++ that a driver brings along and that are newer than those of
/// this process. A process holds one library of each name, so such a driver loads only in a process
/// that has preloaded them, in this order.
std::vector<std::filesystem::path> libraries_to_preload();

}  // namespace millrace::device
