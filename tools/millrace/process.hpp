#pragma once

namespace millrace::cli {

/// If an OpenCL driver needs newer libraries than this process has loaded, as Intel's does, this
/// starts the program again with those. Call it first of all.
void restart_for_drivers(char** words);

/// Asks drivers for the settings that suit one short process, unless the user has chosen others.
/// Call it before any thread starts.
void prime_drivers();

/// The usual soft limit would hold back a batch on many cores.
void allow_more_descriptors();

/// Ends the process without closing the device or unloading its driver, which the system does
/// sooner. Every file must be complete.
[[noreturn]] void leave(int status);

}  // namespace millrace::cli
