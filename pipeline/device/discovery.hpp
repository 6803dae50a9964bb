#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "job/job.hpp"
#include "plan/budgets.hpp"

// Finds the OpenCL drivers and devices that are installed, and chooses among the devices.
namespace millrace::device {

using Info = plan::DeviceInfo;

/// If there is no device, throws ErrorKind::device with a message that says what to install.
std::vector<Info> list_devices();

/// Returns the devices that match `choice`, the best first and at least one. Throws
/// ErrorKind::device, with a list of the devices, if a requested one does not exist.
std::vector<Info> choose_devices(std::vector<Info> devices, const job::DeviceChoice& choice);

/// Joins the devices' names with commas.
std::string names_of(const std::vector<Info>& devices);

/// Returns a message for each installed driver that cannot be loaded, with the dynamic linker's
/// reason. The ICD loader skips such drivers silently, so this reads the loader's configuration.
const std::vector<std::string>& driver_failures();

/// Returns the copies of oneTBB and libstdc++ that ship with a driver and are newer than this
/// process's own. A process holds one library of each name, so the driver loads only if these are
/// preloaded, in this order.
std::vector<std::filesystem::path> libraries_to_preload();

}  // namespace millrace::device
