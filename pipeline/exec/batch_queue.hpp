#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "device/codecs/request.hpp"
#include "plan/decoding.hpp"

namespace millrace::exec {

/// Gives blocks their entries in a tile cache on the device, and groups them into batches in the
/// order in which they come. It is for one thread at a time.
class BatchQueue {
 public:
  explicit BatchQueue(const plan::DecodedRead& read);

  /// Queues a block, and returns its entry. The caller must know that one is free.
  std::int64_t add(std::int64_t index);
  void free_entry(std::int64_t entry) { free_entries_.push_back(entry); }

  bool is_empty() const { return waiting_.empty(); }
  bool starts_with(std::int64_t index) const { return !is_empty() && waiting_[0].index == index; }

  /// Gives up the queued blocks once the device has refused more blocks than it has decoded, since
  /// trying further ones would only delay the host.
  std::vector<std::int64_t> take_for_host();

  /// A batch takes about as long whatever its size, so only an urgent one starts before it is full.
  bool can_start(bool is_urgent) const;
  device::BlockBatch start();
  void end(const device::BlockBatch& batch);

 private:
  std::int64_t batch_blocks_;
  std::vector<int> free_buffer_sets_;
  std::vector<std::int64_t> free_entries_;
  std::deque<device::BlockRequest> waiting_;
  std::int64_t decoded_ = 0;
  std::int64_t refused_ = 0;
};

}  // namespace millrace::exec
