#pragma once

#include <memory>
#include <vector>

#include "device/device.hpp"
#include "job/batch.hpp"
#include "job/job.hpp"
#include "run/budgets.hpp"
#include "trace/recorder.hpp"

namespace millrace::run {

class Findings;

/// Owns the open devices, their programs and the governor. All of its calls are thread-safe.
class Engine {
 public:
  /// Programs for CPU devices go to `cpu_compiler`, if there is one.
  explicit Engine(const Sharing& options = {}, device::ExternalCompiler cpu_compiler = {});
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  /// As run_batch() does, it returns a failure rather than throwing it. The device's buffers are
  /// kept until free_buffers(), which a process that is about to end need not wait for.
  Report run(const job::Batch& batch, const Observer& observer = {},
             trace::Recorder* recorder = nullptr);
  /// The same for one item, which leaves no record for a later `resume`.
  Report run(const job::Job& job, const Observer& observer = {},
             trace::Recorder* recorder = nullptr, Findings* findings = nullptr);

  /// Opens devices ahead of their first run. It throws only if none opens.
  void open(const std::vector<device::Info>& devices);
  /// False if a fault has spoiled an open device, which may need a new process.
  bool is_sound();

  struct Holdings {
    memory::Bytes granted;
    std::int64_t kept_device_bytes = 0;  ///< What free_buffers() would free.
  };

  Holdings holdings() const;
  void free_buffers();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace millrace::run
