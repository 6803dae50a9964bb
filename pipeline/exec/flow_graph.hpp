#pragma once

#include <span>

#include "exec/dispatcher.hpp"

namespace millrace::exec {

/// Runs the dispatchers' tasks on a oneTBB flow graph with `threads` threads, of which the caller's
/// is one. It returns when no task is in flight and no dispatcher has more to issue. Of several
/// passes, a later one may wait for blocks that an earlier one writes, and a failure ends them all.
void run_flow_graph(std::span<Dispatcher* const> dispatchers, int threads, RunContext& context);

}  // namespace millrace::exec
