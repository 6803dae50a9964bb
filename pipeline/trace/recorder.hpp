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

// A trace records what a run did, and when. Times are seconds on the host's clock since the
// recording began.

/// The kinds of work in a run. `start` covers the setup before a pass's first chunk, and `finish`
/// what follows its last. The lanes from `decode` to `download` run on a device, and the others on
/// host threads. `deflate` holds all of a device's encoding, JPEG included.
enum class Lane {
  start,
  read,
  gather,
  decode,
  upload,
  compute,
  deflate,
  download,
  scatter,
  encode,
  write,
  finish
};

/// Names of spans in Lane::start that the report and the profiler look for.
constexpr std::string_view compile_activity = "compile";
constexpr std::string_view allocate_activity = "allocate buffers";
constexpr std::string_view join_activity = "join tiles";

/// One timed piece of work.
struct Span {
  Lane lane = Lane::start;
  int thread = 0;  ///< Host threads count from 1, in order of appearance. A device is 0.
  double start_s = 0;
  double end_s = 0;
  /// An index into Recording::names. The name is that of a file, a kernel or another activity.
  std::size_t name = 0;
  std::int64_t index = -1;  ///< The index of the block or the chunk, or -1 for neither.
  std::int64_t bytes = 0;   ///< The sample bytes copied or coded. A kernel has 0.
  std::int64_t pixels = 0;  ///< The pixels that a kernel computed.
  int device = 0;           ///< The device's index, if the span ran on one.
};

/// The memory in use from `time_s` until the next sample.
struct MemorySample {
  double time_s = 0;
  std::int64_t device_bytes = 0;
  std::int64_t host_bytes = 0;
};

/// A compiled kernel, as it was launched. Its spans have its name, which no other kernel has.
struct Kernel {
  std::string name;
  std::string stages;            ///< Its stages, as "unsharp, gamma". Empty for an internal kernel.
  Size group;                    ///< The work-group that it was launched with.
  std::int64_t group_limit = 0;  ///< The most work-items that a group may have.
  std::int64_t local_bytes = 0;
  std::int64_t private_bytes = 0;
  std::int64_t constant_bytes = 0;
  // Only some drivers report registers and spills.
  std::optional<int> registers;
  std::optional<std::int64_t> spill_bytes;

  bool operator==(const Kernel&) const = default;
};

struct Recording {
  std::vector<std::string> names;
  std::vector<Span> spans;           ///< Unsorted.
  std::vector<MemorySample> memory;  ///< Sorted by time.
  std::vector<Kernel> kernels;
};

using Clock = std::chrono::steady_clock;

/// Describes work that is yet to be timed. The members mean the same as in Span.
struct Activity {
  Lane lane = Lane::start;
  std::string_view name;
  std::int64_t index = -1;
  std::int64_t bytes = 0;
  std::int64_t pixels = 0;
  int device = 0;
};

/// Builds a Recording, whose clock starts when the recorder is constructed. Thread-safe.
class Recorder {
 public:
  /// Records the calling thread's work from `start` until now.
  void add_host_span(const Activity& activity, Clock::time_point start);
  void add_device_span(const Activity& activity, Clock::time_point start, Clock::time_point end);
  void add_memory(std::int64_t device_bytes, std::int64_t host_bytes);
  /// Returns the name to use in the kernel's spans. A number is appended if another kernel has it.
  std::string add_kernel(Kernel kernel);

  /// Call this only after the run has ended.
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
