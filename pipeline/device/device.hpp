#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>
#include "device/discovery.hpp"
#include "millrace/error.hpp"
#include "plan/codegen/code.hpp"

namespace millrace::device {

/// The driver failed to allocate memory. The device still works, so a smaller plan may succeed.
class OutOfDeviceMemory : public Error {
 public:
  explicit OutOfDeviceMemory(const std::string& message) : Error(ErrorKind::device, message) {}
};

// These types hold OpenCL objects, so they are opaque outside this folder.
class BufferPool;
struct CompiledKernel;
struct Context;

/// A function that runs build_binary() in another process, and returns the result, or an empty text
/// if it declines. It is offered every program for a CPU. It is offered a GPU's program only while
/// this process is building another, since a driver builds one at a time.
using ExternalCompiler =
    std::function<std::string(const Info&, const codegen::Code::Program&, const std::stop_token&)>;

/// Compiles a program, or finds it in the cache, and returns it in a form that any device with the
/// same identity can load.
std::string build_binary(const Info& info, const codegen::Code::Program& source);

/// An open device, with its built programs and its pool of buffers. Thread-safe.
class Device {
 public:
  explicit Device(const Info& info, const ExternalCompiler& compiler = {});
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  /// Waits for any compiler that is still running in this process.
  ~Device();

  /// Returns one kernel for each of `code.kernels`, or throws ErrorKind::device if the device
  /// cannot run the code. A driver's compiler cannot be interrupted, so `stop` only ends the wait,
  /// and the build finishes on its own thread.
  std::vector<CompiledKernel> compile(const codegen::Code& code, const std::stop_token& stop = {});
  /// Works like compile() on each of `codes`, and starts all builds at once if
  /// builds_side_by_side().
  std::vector<std::vector<CompiledKernel>> compile_all(const std::vector<codegen::Code>& codes,
                                                       const std::stop_token& stop = {});

  bool builds_side_by_side() const;

  /// Whether the device still executes commands. Some drivers fail them all after a kernel's fault.
  bool is_responsive() const;

  /// The bytes of the idle buffers that are kept for the next pass.
  std::int64_t pooled_bytes() const;
  /// Frees the idle buffers.
  void clear_pool();

  const Context& context() const;
  BufferPool& buffer_pool();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace millrace::device
