#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "memory/governor.hpp"

namespace millrace::exec {

/// Up to `capacity` reusable objects. Each is made when first needed and lives as long as the pool.
template <typename Object>
class ObjectPool {
 public:
  ObjectPool(std::int64_t capacity, std::function<Object()> make)
      : capacity_(capacity), make_(std::move(make)) {}

  /// Returns null if every object is in use.
  Object* acquire() {
    if (free_.empty()) {
      return std::ssize(all_) < capacity_ ? &all_.emplace_back(make_()) : nullptr;
    }
    Object* object = free_.back();
    free_.pop_back();
    return object;
  }

  void release(Object* object) { free_.push_back(object); }

  std::int64_t capacity() const { return capacity_; }

 private:
  std::int64_t capacity_;
  std::function<Object()> make_;
  std::deque<Object> all_;
  std::vector<Object*> free_;
};

/// A block reader or writer, with the lease on the memory that it may use.
template <typename Codec>
struct LeasedCodec {
  memory::Lease lease;
  std::unique_ptr<Codec> codec;
};

}  // namespace millrace::exec
