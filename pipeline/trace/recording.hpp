#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/geometry.hpp"

// What a run did, and when. Times are seconds on the host's clock since the recording began.
namespace millrace::trace {

/// `start` and `finish` are what comes before a pass's first chunk and after its last. `upload`,
/// `compute`, `deflate` and `download` are the device's, and the rest run on host threads.
enum class Lane {
  start,
  read,
  gather,
  upload,
  compute,
  deflate,
  download,
  scatter,
  encode,
  write,
  finish
};

/// The names of two spans of `start`, which readers of a recording look for.
constexpr std::string_view compile_phase = "compile";
constexpr std::string_view allocate_phase = "allocate buffers";

struct Span {
  Lane lane = Lane::start;
  int thread = 0;  ///< Host threads count from 1, in order of appearance. A device is 0.
  double start_s = 0;
  double end_s = 0;
  /// Indexes Recording::names: a file where one is read or written, a kernel, or a phase.
  std::size_t name = 0;
  std::int64_t index = -1;  ///< The block of a file, or else the chunk; -1 for neither.
  std::int64_t bytes = 0;   ///< Of the samples that it moved or coded; 0 for a kernel.
  std::int64_t pixels = 0;  ///< That a kernel computed.
  int device = 0;           ///< Its index, for a span on a device.
};

/// It holds until the next sample.
struct MemorySample {
  double time_s = 0;
  std::int64_t device_bytes = 0;
  std::int64_t host_bytes = 0;
};

/// A compiled kernel, as it was launched. Its spans have its name, which no other kernel has.
struct Kernel {
  std::string name;
  std::string stages;  ///< Those that it computes: "unsharp, gamma". Empty for the engine's own.
  Size group;
  std::int64_t group_limit = 0;
  std::int64_t local_bytes = 0;
  std::int64_t private_bytes = 0;
  std::int64_t constant_bytes = 0;
  std::optional<int> registers;  ///< This and the next are empty unless the driver tells.
  std::optional<std::int64_t> spill_bytes;

  bool operator==(const Kernel&) const = default;
};

struct Recording {
  std::vector<std::string> names;
  std::vector<Span> spans;           ///< In no order.
  std::vector<MemorySample> memory;  ///< In order of time.
  std::vector<Kernel> kernels;
};

}  // namespace millrace::trace
