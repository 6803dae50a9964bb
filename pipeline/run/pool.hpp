#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "memory/governor.hpp"

namespace millrace::run {

/// Lends out things that are made when first wanted, and kept until the pool goes.
template <typename Thing>
class Pool {
 public:
  Pool(std::int64_t most, std::function<Thing()> make) : most_(most), make_(std::move(make)) {}

  /// Null if all are lent out.
  Thing* take() {
    if (free_.empty()) {
      return std::ssize(all_) < most_ ? &all_.emplace_back(make_()) : nullptr;
    }
    Thing* thing = free_.back();
    free_.pop_back();
    return thing;
  }

  void give_back(Thing* thing) { free_.push_back(thing); }

  std::int64_t most() const { return most_; }

 private:
  std::int64_t most_;
  std::function<Thing()> make_;
  std::deque<Thing> all_;
  std::vector<Thing*> free_;
};

/// A reader or a writer, with the lease on the memory that it may use.
template <typename Codec>
struct Worker {
  memory::Lease lease;
  std::unique_ptr<Codec> codec;
};

}  // namespace millrace::run
