#pragma once

#include <string>
#include <vector>

#include "device/buffer.hpp"
#include "device/timeline.hpp"
#include "plan/commands.hpp"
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

/// The kernels of a pass, and the scratch buffers that all its chunks share, since they are
/// computed one after the other. It is for one thread at a time.
class Launcher {
 public:
  /// Each kernel gets as much of `group` as it and the device allow.
  Launcher(const Allocator& allocator, const Programs& programs, const plan::Buffers& buffers,
           Size group, trace::Recorder* recorder);

  /// Adds a chunk's launches and copies to the allocator's queue and to `steps`.
  void enqueue(const plan::Commands& commands, const Slot& slot, std::vector<cl::Event> after,
               std::vector<Step>& steps);

 private:
  struct Kernel {
    cl::Kernel kernel;
    Size group;
    std::string name;
  };

  cl::Event launch(const plan::Launch& launch, const Slot& slot,
                   const std::vector<cl::Event>& after);
  cl::Event copy(const plan::Copy& copy, const Slot& slot, const std::vector<cl::Event>& after);
  const Buffer& buffer(plan::BufferId id, const Slot& slot) const;

  cl::CommandQueue queue_;
  std::vector<Kernel> kernels_;
  std::vector<Buffer> scratch_;
};

}  // namespace millrace::device
