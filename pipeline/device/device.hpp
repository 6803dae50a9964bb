#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include "device/buffer_pool.hpp"
#include "device/discovery.hpp"
#include "millrace/error.hpp"
#include "plan/codegen/code.hpp"

namespace millrace::device {

/// The driver has no memory to give. The device still works, and less may succeed.
class OutOfDeviceMemory : public Error {
 public:
  explicit OutOfDeviceMemory(const std::string& message) : Error(ErrorKind::device, message) {}
};

struct Context;
struct Programs;

/// Has another process call build_binary(), and returns its result.
using ExternalCompiler =
    std::function<std::string(const Info&, const codegen::Code::Program&, const std::stop_token&)>;

/// Compiles a program, or finds it in the cache, and returns it in a form that any device with the
/// same identity can load.
std::string build_binary(const Info& info, const codegen::Code::Program& source);

/// An open device, which keeps the programs that it has compiled. Thread-safe.
class Device {
 public:
  explicit Device(const Info& info, const ExternalCompiler& compiler = {});
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  /// Waits for any compiler that is still running in this process.
  ~Device();

  /// Throws ErrorKind::device if the device cannot run the code. No driver can interrupt its
  /// compiler, so `stop` ends the wait for it, and leaves it to finish on a thread of its own.
  std::shared_ptr<const Programs> compile(const codegen::Code& code,
                                          const std::stop_token& stop = {});

  /// Whether it still carries out a command. After a kernel's fault some drivers fail them all.
  bool is_responsive() const;

  std::int64_t pooled_bytes() const { return stock_.kept_bytes(); }
  void clear_pool() { stock_.clear(); }

  const Context& context() const;
  BufferPool& buffer_pool() { return stock_; }

 private:
  struct State;
  std::unique_ptr<State> state_;
  BufferPool stock_;
};

}  // namespace millrace::device
