#pragma once

#include <vector>

#include "device/buffer.hpp"
#include "device/timeline.hpp"
#include "plan/commands.hpp"

namespace millrace::device {

/// A command that has been enqueued.
struct Step {
  Lane lane = Lane::compute;
  cl::Event event;
};

/// The kernels of a pass, and the scratch buffers that all its chunks share, since they are
/// computed one after the other. It is for one thread at a time.
class Launcher {
 public:
  Launcher(const Allocator& allocator, const Programs& programs, const plan::Buffers& buffers);

  /// Adds a chunk's launches and copies to the allocator's queue and to `steps`.
  void enqueue(const plan::Commands& commands, const Slot& slot, std::vector<cl::Event> after,
               std::vector<Step>& steps);

 private:
  struct Kernel {
    cl::Kernel kernel;
    Size group;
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
