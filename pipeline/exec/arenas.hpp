#pragma once

#include <functional>

namespace millrace::exec {

/// Calls `work` in a oneTBB arena of `threads` threads, which no other call uses meanwhile.
void run_in_arena(int threads, const std::function<void()>& work);

}  // namespace millrace::exec
