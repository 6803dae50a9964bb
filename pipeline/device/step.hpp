#pragma once

#include <cstdint>
#include <string>

#include "device/context.hpp"
#include "trace/recorder.hpp"

namespace millrace::device {

/// A command that has been enqueued.
struct Step {
  trace::Activity activity;
  cl::Event event;
};

/// Tells the recorder, if there is one, of a kernel. Returns the name for its steps.
std::string record_kernel(const Context& context, const cl::Kernel& kernel, Size group,
                          trace::Kernel facts, trace::Recorder* recorder);

}  // namespace millrace::device
