#pragma once

#include <filesystem>
#include <string>
#include <vector>

// The OpenCL drivers that are installed, whether or not they work. The ICD loader passes over a
// driver that fails without a word, so this reads the loader's configuration for itself.
namespace millrace::device {

/// A sentence for each installed driver that cannot be loaded, with the dynamic linker's reason.
const std::vector<std::string>& driver_failures();

/// The copies of oneTBB and libstdc++ that a driver brings along and that are newer than those of
/// this process. A process holds one library of each name, so such a driver loads only in a process
/// that has preloaded them, in this order.
std::vector<std::filesystem::path> libraries_to_preload();

}  // namespace millrace::device
