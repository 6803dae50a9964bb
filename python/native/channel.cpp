#include "python/native/channel.hpp"

#include <cstring>
#include <stdexcept>
#include <utility>

#include "millrace/error.hpp"

namespace millrace::python {
namespace {

/// Calls `copy(row, offset, bytes)` for each row of one of the engine's arrays. `offset` is where
/// the row lies among `total_bytes` of pixels that have no gaps.
template <typename Byte, typename Void, typename Copy>
void for_each_row(const Array<Void>& array, std::size_t total_bytes, const Copy& copy) {
  const ArrayShape& shape = array.shape;
  const ArrayStrides strides = array.strides.value();
  const std::size_t row_bytes = shape.width * strides.x_bytes;
  if (total_bytes != row_bytes * shape.height * shape.planes) {
    throw std::invalid_argument("the array does not have the size of the request");
  }
  for (std::int64_t plane = 0; plane < shape.planes; ++plane) {
    for (std::int64_t y = 0; y < shape.height; ++y) {
      copy(static_cast<Byte*>(array.data) + plane * strides.plane_bytes + y * strides.y_bytes,
           (plane * shape.height + y) * row_bytes, row_bytes);
    }
  }
}

}  // namespace

void Channel::ask(Request request) {
  const auto shared = std::make_shared<Request>(std::move(request));
  std::unique_lock lock(mutex_);
  waiting_.push_back(shared);
  changed_.notify_all();
  changed_.wait(lock, [&] { return shared->is_answered || is_closed_; });
  if (!shared->is_answered) {
    throw Error(ErrorKind::cancelled, "the run was cancelled");
  }
}

std::shared_ptr<Request> Channel::take(std::chrono::duration<double> timeout) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, timeout, [&] { return is_closed_ || !waiting_.empty(); });
  if (is_closed_ || waiting_.empty()) {
    return nullptr;
  }
  std::shared_ptr<Request> oldest = std::move(waiting_.front());
  waiting_.pop_front();
  return oldest;
}

// The engine's arrays are valid until ask() returns, which it cannot do while these two functions
// hold the lock.

bool Channel::read(const Request& request, std::span<std::byte> pixels) {
  const std::scoped_lock lock(mutex_);
  if (is_closed_ || request.is_answered) {
    return false;
  }
  for_each_row<const std::byte>(request.source.value(), pixels.size(),
                                [&](const std::byte* row, std::size_t offset, std::size_t bytes) {
                                  std::memcpy(&pixels[offset], row, bytes);
                                });
  return true;
}

void Channel::answer(Request& request, std::span<const std::byte> pixels) {
  const std::scoped_lock lock(mutex_);
  if (request.target && !is_closed_ && !request.is_answered) {
    for_each_row<std::byte>(*request.target, pixels.size(),
                            [&](std::byte* row, std::size_t offset, std::size_t bytes) {
                              std::memcpy(row, &pixels[offset], bytes);
                            });
    request.is_answered = true;
  }
  request.is_answered = request.is_answered || !request.target;
  changed_.notify_all();
}

void Channel::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  changed_.notify_all();
}

bool Channel::is_closed() const {
  const std::scoped_lock lock(mutex_);
  return is_closed_;
}

}  // namespace millrace::python
