#pragma once

#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "device/buffer.hpp"
#include "device/deflating.hpp"
#include "device/sliced_kernel.hpp"
#include "device/step.hpp"
#include "plan/commands.hpp"
#include "plan/plan.hpp"

namespace millrace::device {

/// A chunk on its way to the device.
struct Load {
  Size size;
  plan::Commands commands;
};

/// What a pass has compiled.
struct PassPrograms {
  std::shared_ptr<const Programs> stages;
  std::vector<std::shared_ptr<const Programs>> deflate;  ///< By plan::Schedule::deflated.
};

/// The kernels of a pass, and the intermediate buffers that all its chunks share, since they are
/// computed one after the other. It is for one thread at a time.
class Launcher {
 public:
  /// Each kernel gets as much of its work-group as it and the device allow. `stop` is heeded
  /// between slices.
  Launcher(const Allocator& allocator, const PassPrograms& programs,
           const plan::PlannedPass& planned, const plan::Limits& limits, std::stop_token stop,
           trace::Recorder* recorder);

  /// Whether enqueue() waits for the device, which it does to time slices.
  bool waits() const { return !sliced_.empty(); }

  /// Adds a chunk's launches and copies to the allocator's queue and to `steps`.
  void enqueue(const Load& load, const Slot& slot, std::vector<cl::Event> after,
               std::vector<Step>& steps);

  /// `kernel` is a routine that has them.
  std::vector<std::uint64_t> read_counters(std::size_t kernel) const {
    return sliced_.at(kernel).read_counters();
  }

  /// By the index of their write.
  const std::map<std::size_t, Deflating>& deflatings() const { return deflatings_; }

 private:
  struct Kernel {
    cl::Kernel kernel;
    Size group;
    std::string name;
  };

  void launch(const plan::Launch& launch, const Slot& slot, const std::vector<cl::Event>& after,
              std::vector<Step>& steps);
  cl::Event copy(const plan::Copy& copy, const Slot& slot, const std::vector<cl::Event>& after);
  const Buffer& buffer(plan::BufferId id, const Slot& slot) const;

  cl::CommandQueue queue_;
  std::vector<Kernel> kernels_;
  std::map<std::size_t, SlicedKernel> sliced_;
  std::stop_token stop_;
  cl::Event last_slice_;
  std::vector<Buffer> intermediates_;
  std::map<std::size_t, Deflating> deflatings_;
};

}  // namespace millrace::device
