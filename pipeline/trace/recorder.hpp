#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>
#include "core/geometry.hpp"

namespace millrace::trace {

// What a run did, and when. Times are seconds on the host's clock since the recording began.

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
constexpr std::string_view compile_activity = "compile";
constexpr std::string_view allocate_activity = "allocate buffers";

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

using Clock = std::chrono::steady_clock;

/// A span before it has its times. The members are those of Span.
struct Activity {
  Lane lane = Lane::start;
  std::string_view name;
  std::int64_t index = -1;
  std::int64_t bytes = 0;
  std::int64_t pixels = 0;
  int device = 0;
};

/// Makes a Recording, which begins when this is constructed. Thread-safe.
class Recorder {
 public:
  /// For what the calling thread has done from `start` until now.
  void add_host_span(const Activity& activity, Clock::time_point start);
  void add_device_span(const Activity& activity, Clock::time_point start, Clock::time_point end);
  void add_memory(std::int64_t device_bytes, std::int64_t host_bytes);
  /// Returns the name for its spans, which has a number added if a different kernel has it.
  std::string add_kernel(Kernel kernel);

  /// For when the run has ended.
  const Recording& recording() const { return recording_; }

 private:
  double seconds_at(Clock::time_point time) const;
  void add_span(const Activity& activity, int thread, Clock::time_point start,
                Clock::time_point end);

  Clock::time_point beginning_ = Clock::now();
  std::mutex mutex_;
  std::map<std::string, std::size_t, std::less<>> names_;
  std::map<std::thread::id, int> threads_;
  Recording recording_;
};

/// Times the scope that it lives in, and records it if there is a recorder.
class Scope {
 public:
  Scope(Recorder* recorder, const Activity& activity) : recorder_(recorder), activity_(activity) {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  Recorder* recorder_;
  Activity activity_;
  Clock::time_point start_ = Clock::now();
};

}  // namespace millrace::trace
