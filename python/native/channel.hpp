#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "millrace/array.hpp"

namespace millrace::python {

/// What the engine asks of Python: to read `source`, to fill `target`, or both.
struct Request {
  int callback = 0;  ///< The number by which Python knows the function that serves the request.
  ArrayOffset offset;
  std::optional<InputArray> source;
  std::optional<OutputArray> target;
  bool is_answered = false;
};

/// Carries requests from the engine's threads to Python's. So no thread of the engine ever takes
/// the GIL, and no Python exception passes through the engine. Pixels are copied, so that Python
/// may keep them. Thread-safe.
class Channel {
 public:
  /// Waits until Python has answered. Throws ErrorKind::cancelled if the channel is closed first.
  void ask(Request request);

  /// Returns the oldest request, or null if the channel closes or the time passes first.
  std::shared_ptr<Request> take(std::chrono::duration<double> timeout);
  /// Copies the request's source to `pixels`, with no gaps. Returns false if the channel is closed.
  bool read(const Request& request, std::span<std::byte> pixels);
  /// Fills the request's target, if it has one, from `pixels`, and lets the engine go on.
  void answer(Request& request, std::span<const std::byte> pixels);

  void close();
  bool is_closed() const;

 private:
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::shared_ptr<Request>> waiting_;
  bool is_closed_ = false;
};

}  // namespace millrace::python
