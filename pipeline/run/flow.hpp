#pragma once

#include "run/pass_setting.hpp"

namespace millrace::run {

/// The cores that this process may use.
int usable_cores();

/// Runs a pass as a flow graph, on Limits::threads threads, of which the caller's is one. When it
/// returns or throws, no task is under way and every block that was written is on record.
void run_flow(const PassSetting& setting);

}  // namespace millrace::run
