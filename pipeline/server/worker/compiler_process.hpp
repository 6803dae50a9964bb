#pragma once

#include <stop_token>
#include <string>

#include "device/device.hpp"
#include "server/worker/channel.hpp"

// PoCL holds a lock for the whole process while it compiles, and every launch needs that lock. So a
// worker compiles for a CPU in a child, and the other jobs go on. A GPU's driver does not stop
// launches, and a second process would take much of the card's memory.
namespace millrace::server {

/// A device::ExternalCompiler. A stop kills the child.
std::string compile_in_child(const device::Info& info, const codegen::Code::Program& source,
                             const std::stop_token& stop);

/// The child's side: answers `request`, and ends the process.
[[noreturn]] void compile_for_parent(Channel& channel, const Message& request);

}  // namespace millrace::server
