#pragma once

#include <stop_token>
#include <string>

#include "device/device.hpp"
#include "server/worker/protocol.hpp"

// Compiles programs in child processes of the command.
namespace millrace::server {

/// A device::ExternalCompiler. A stop kills the child.
std::string compile_in_child(const device::Info& info, const codegen::Code::Program& source,
                             const std::stop_token& stop);

/// The child's side of compile_in_child(): replies to `request`, and exits.
[[noreturn]] void compile_for_parent(Channel& channel, const Message& request);

/// Returns a compiler that builds a GPU's programs side by side in a few children. It declines
/// those for which the machine has no room, or that fail, and those of any other device.
device::ExternalCompiler parallel_gpu_compiler();

}  // namespace millrace::server
