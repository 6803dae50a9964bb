#pragma once

#include <string>

#include "millrace/report.hpp"
#include "trace/recorder.hpp"

namespace millrace::profile {

/// Writes every span and memory sample in Chrome's JSON trace format. The host is one process with
/// a track for each thread, and the device is another with a track for each lane.
std::string chrome_trace(const trace::Recording& recording, const Report& report);

}  // namespace millrace::profile
