#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <vector>

#include "device/codecs/request.hpp"
#include "device/device.hpp"
#include "device/resident_rings.hpp"
#include "device/timeline.hpp"
#include "formats/dataset.hpp"
#include "memory/governor.hpp"
#include "plan/commands.hpp"
#include "plan/plan.hpp"
#include "trace/recorder.hpp"

namespace millrace::device {

/// Runs the chunks of one pass on one device, and owns the pass's buffers, queues and kernels. The
/// caller fills the upload buffers of a host slot, submits the slot, and is called back when its
/// download buffers can be read.
class DeviceStream {
 public:
  /// Called with null if the chunk succeeded, and otherwise with the error.
  using Done = std::function<void(std::exception_ptr)>;

  /// Compiles the pass and allocates all of its device memory, or throws OutOfDeviceMemory. The
  /// arguments must outlive the stream.
  DeviceStream(Device& device, const plan::PlannedPass& planned, const plan::Limits& limits,
               const memory::Grant& grant, const RingBuffers& rings, Timeline& timeline,
               const std::stop_token& stop, trace::Recorder* recorder);
  DeviceStream(const DeviceStream&) = delete;
  DeviceStream& operator=(const DeviceStream&) = delete;
  /// Waits for all submitted chunks.
  ~DeviceStream();

  /// The addresses of a host slot's buffers. They are invalid while the slot is in flight, and may
  /// have changed afterwards.
  std::byte* upload(int slot, std::size_t index) const;
  std::byte* download(int slot, std::size_t index) const;

  /// Submits a chunk without waiting. Only one thread at a time may call this. Unless it throws,
  /// `done` is called once, on the stream's own thread. After a failure, every later chunk fails in
  /// the same way.
  void submit(int slot, std::int64_t chunk, Size size, plan::Commands commands, Done done);

  // The next two fill the tile cache of one of plan::Schedule::decoded. They wait for the device,
  // and any thread may call them.

  /// Decodes what it can of a batch, and sets the batch's results.
  void decode(std::size_t upload, formats::BlockReader& reader, BlockBatch& batch);
  /// Copies a block that the host has decoded to an entry of the cache.
  void store_block(std::size_t upload, std::int64_t entry, std::span<const std::byte> pixels);

  /// Reads the counters of a routine's kernel. Call it once every chunk is done.
  std::vector<std::uint64_t> read_counters(std::size_t kernel) const;

 private:
  class State;
  std::unique_ptr<Allocator> allocator_;
  std::unique_ptr<State> state_;
};

}  // namespace millrace::device
