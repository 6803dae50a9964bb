#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "batch/engine.hpp"
#include "device/discovery.hpp"
#include "server/settings.hpp"
#include "server/worker/messages.hpp"

namespace millrace::server {

/// A worker's engine, with its devices open, and how an order is run on it. Thread-safe.
class Workshop {
 public:
  explicit Workshop(Settings settings);

  /// `others` is how many more orders are under way. It throws only if the order has failed on a
  /// spoiled device.
  Outcome carry_out(const Order& order, std::int64_t others, const Observer& observer);

  /// Those of the device and the memory.
  Vitals vitals() const;
  /// False if a fault has spoiled a device.
  bool is_sound() { return engine_.is_responsive(); }
  void free_buffers() { engine_.free_buffers(); }

 private:
  /// Gives the batch its share of the machine. If it is too large for the order, it says its size.
  std::optional<JobSize> admit(job::Batch& batch, const Order& order, std::int64_t others) const;

  const Settings settings_;
  const int threads_ = settings_.threads();
  const graph::Registry registry_;
  const std::vector<device::Info> devices_;
  const plan::EngineCaps sharing_;
  batch::Engine engine_;
};

}  // namespace millrace::server
