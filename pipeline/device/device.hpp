#pragma once

#include <memory>

#include "codegen/code.hpp"
#include "device/catalogue.hpp"
#include "device/stock.hpp"

namespace millrace::device {

struct Context;
struct Programs;

/// An open device, which keeps the programs that it has compiled. Thread-safe.
class Device {
 public:
  explicit Device(const Info& info);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  /// Throws ErrorKind::device if the device cannot run the code.
  std::shared_ptr<const Programs> compile(const codegen::Code& code);

  /// Whether it still carries out a command. After a kernel's fault some drivers fail them all.
  bool is_sound() const;

  const Context& context() const;
  Stock& stock() { return stock_; }

 private:
  struct State;
  std::unique_ptr<State> state_;
  Stock stock_;
};

}  // namespace millrace::device
