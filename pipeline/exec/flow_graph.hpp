#pragma once

#include "exec/dispatcher.hpp"
#include "exec/run_context.hpp"

namespace millrace::exec {

/// Runs the dispatcher's tasks on a oneTBB flow graph with `threads` threads, of which the caller's
/// is one. It returns when no task is in flight and the dispatcher has no more to issue.
void run_flow_graph(Dispatcher& dispatcher, int threads, RunContext& context);

}  // namespace millrace::exec
