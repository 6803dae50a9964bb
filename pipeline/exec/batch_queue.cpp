#include "exec/batch_queue.hpp"

#include <algorithm>
#include <numeric>

namespace millrace::exec {

BatchQueue::BatchQueue(const plan::DecodedRead& read)
    : batch_blocks_(read.batch_blocks),
      free_buffer_sets_(read.batches),
      free_entries_(read.cache_blocks) {
  std::iota(free_buffer_sets_.begin(), free_buffer_sets_.end(), 0);
  std::iota(free_entries_.begin(), free_entries_.end(), 0);
}

std::int64_t BatchQueue::add(std::int64_t index) {
  waiting_.push_back({index, free_entries_.back()});
  free_entries_.pop_back();
  return waiting_.back().entry;
}

std::vector<std::int64_t> BatchQueue::take_for_host() {
  std::vector<std::int64_t> indices;
  for (; refused_ > decoded_ && !waiting_.empty(); waiting_.pop_front()) {
    indices.push_back(waiting_.front().index);
  }
  return indices;
}

bool BatchQueue::can_start(bool is_urgent) const {
  return !free_buffer_sets_.empty() && std::ssize(waiting_) >= (is_urgent ? 1 : batch_blocks_);
}

device::BlockBatch BatchQueue::start() {
  const auto end = waiting_.begin() + std::min(std::ssize(waiting_), batch_blocks_);
  device::BlockBatch batch{free_buffer_sets_.back(), {waiting_.begin(), end}};
  waiting_.erase(waiting_.begin(), end);
  free_buffer_sets_.pop_back();
  return batch;
}

void BatchQueue::end(const device::BlockBatch& batch) {
  free_buffer_sets_.push_back(batch.buffer_set);
  decoded_ += batch.count(device::BlockRequest::Result::decoded);
  refused_ += batch.count(device::BlockRequest::Result::refused);
}

}  // namespace millrace::exec
