#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "trace/recording.hpp"

namespace millrace::trace {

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
