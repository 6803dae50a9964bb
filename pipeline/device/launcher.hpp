#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "device/buffer.hpp"
#include "device/deflating.hpp"
#include "device/step.hpp"
#include "plan/commands.hpp"
#include "plan/schedule.hpp"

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

/// The kernels of a pass, and the scratch buffers that all its chunks share, since they are
/// computed one after the other. It is for one thread at a time.
class Launcher {
 public:
  /// Each kernel gets as much of `group` as it and the device allow.
  Launcher(const Allocator& allocator, const PassPrograms& programs, const plan::Schedule& schedule,
           Size group, trace::Recorder* recorder);

  /// Adds a chunk's launches and copies to the allocator's queue and to `steps`.
  void enqueue(const Load& load, const Slot& slot, std::vector<cl::Event> after,
               std::vector<Step>& steps);

  /// By the index of their write.
  const std::map<std::size_t, Deflating>& deflatings() const { return deflatings_; }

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
  std::map<std::size_t, Deflating> deflatings_;
};

}  // namespace millrace::device
