#include "storage/range_cache.hpp"

#include <algorithm>
#include <exception>
#include <utility>

namespace millrace::storage {
namespace {

constexpr std::size_t most_requests_in_flight = 16;
constexpr std::int64_t smallest_request_bytes = 16 * kib;
constexpr std::int64_t largest_request_bytes = mib;
/// The rest of the cache keeps what is read again and again, such as a TIFF's table of tiles.
constexpr std::int64_t most_awaiting_bytes = RangeCache::capacity_bytes * 3 / 4;
/// A COG has a few bytes between its tiles.
constexpr std::int64_t largest_merged_gap_bytes = 64;

}  // namespace

RangeCache::~RangeCache() {
  std::ranges::for_each(fetchers_, &std::jthread::request_stop);
}

std::int64_t RangeCache::read_some(std::int64_t offset, std::span<std::byte> bytes) {
  if (offset < 0 || offset >= size_bytes_) {
    return 0;
  }
  const std::int64_t end = std::min(offset + std::ssize(bytes), size_bytes_);
  Lock lock(mutex_);
  std::int64_t at = offset;
  while (at < end) {
    std::shared_ptr<Range> range = range_at(at);
    if (!range) {
      range = add_range(lock, extent_for_miss({at, end}), 0);
    } else if (range->is_fetching) {
      // If that request fails, this reader repeats it, and so gets the error.
      fetched_.wait(lock);
      continue;
    }
    const std::int64_t count = std::min(end, range->extent.end) - at;
    std::copy_n(range->data.data() + (at - range->extent.offset), count,
                bytes.data() + (at - offset));
    at += count;
    range->last_use = ++uses_;
    mark_read(*range, count);
  }
  return at - offset;
}

void RangeCache::read_ahead(std::int64_t offset, std::int64_t bytes) {
  const std::int64_t end = std::min(offset + bytes, size_bytes_);
  const Lock lock(mutex_);
  for (std::int64_t at = offset; at < end; at += largest_request_bytes) {
    const Extent extent{at, std::min(at + largest_request_bytes, end)};
    const std::shared_ptr<Range> held = range_at(at);
    if ((held && held->extent.end >= extent.end) || !announced_offsets_.insert(at).second) {
      continue;
    }
    announced_.push_back(extent);
    if (fetchers_.size() < most_requests_in_flight) {
      fetchers_.emplace_back([this](const std::stop_token& stop) { fetch_announced(stop); });
    }
    may_fetch_.notify_one();
  }
}

std::shared_ptr<RangeCache::Range> RangeCache::range_at(std::int64_t offset) const {
  const auto next = ranges_.upper_bound(offset);
  return next != ranges_.begin() && std::prev(next)->second->extent.end > offset
             ? std::prev(next)->second
             : nullptr;
}

RangeCache::Extent RangeCache::until_next_range(Extent extent) const {
  const auto next = ranges_.upper_bound(extent.offset);
  return {extent.offset, std::min(extent.end, next == ranges_.end() ? size_bytes_ : next->first)};
}

RangeCache::Extent RangeCache::take_announced(const std::deque<Extent>::iterator& place) {
  const Extent extent = *place;
  announced_offsets_.erase(extent.offset);
  announced_.erase(place);
  return extent;
}

RangeCache::Extent RangeCache::extent_for_miss(Extent read) {
  const auto announced = std::ranges::find_if(announced_, [&](const Extent& extent) {
    return extent.offset <= read.offset && read.offset < extent.end;
  });
  if (announced == announced_.end()) {
    // A reader that announces nothing, such as that of a JPEG file, gets ever larger requests while
    // it reads in order.
    const bool is_sequential = fetchers_.empty() && read.offset == last_miss_.end;
    const std::int64_t bytes =
        std::clamp(std::max(read.bytes(), is_sequential ? 2 * last_miss_.bytes() : 0),
                   smallest_request_bytes, largest_request_bytes);
    last_miss_ = until_next_range({read.offset, read.offset + bytes});
    return last_miss_;
  }
  const Extent extent{read.offset, take_announced(announced).end};
  // If the fetchers have stalled behind the readers, the oldest range will probably never be read.
  if (awaiting_bytes_ >= most_awaiting_bytes) {
    Range& oldest = *std::ranges::min_element(ranges_, {}, [](const auto& entry) {
                       return std::pair(entry.second->unread_bytes == 0, entry.second->last_use);
                     })->second;
    mark_read(oldest, oldest.unread_bytes);
  }
  return until_next_range(extent);
}

void RangeCache::mark_read(Range& range, std::int64_t bytes) {
  if (range.unread_bytes > 0 && bytes >= range.unread_bytes) {
    awaiting_bytes_ -= range.extent.bytes();
    may_fetch_.notify_one();
  }
  range.unread_bytes -= std::min(bytes, range.unread_bytes);
}

void RangeCache::make_room(std::int64_t bytes) {
  const auto is_needed = [](const Range& range) {
    return range.is_fetching || range.unread_bytes > 0;
  };
  while (held_bytes_ + bytes > capacity_bytes) {
    const auto least = std::ranges::min_element(ranges_, {}, [&](const auto& entry) {
      return std::pair(is_needed(*entry.second), entry.second->last_use);
    });
    if (is_needed(*least->second)) {
      return;
    }
    held_bytes_ -= least->second->extent.bytes();
    ranges_.erase(least);
  }
}

std::shared_ptr<RangeCache::Range> RangeCache::add_range(Lock& lock, Extent extent,
                                                         std::int64_t unread_bytes) {
  make_room(extent.bytes());
  auto range = std::make_shared<Range>(Range{extent, unread_bytes, ++uses_});
  ranges_[extent.offset] = range;
  held_bytes_ += extent.bytes();
  awaiting_bytes_ += unread_bytes > 0 ? extent.bytes() : 0;
  lock.unlock();
  std::exception_ptr failure;
  try {
    range->data.resize(extent.bytes());
    fetch_(extent.offset, range->data);
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  range->is_fetching = false;
  fetched_.notify_all();
  if (failure) {
    mark_read(*range, range->unread_bytes);
    ranges_.erase(extent.offset);
    held_bytes_ -= extent.bytes();
    announced_.clear();
    announced_offsets_.clear();
    std::rethrow_exception(failure);
  }
  return range;
}

void RangeCache::fetch_announced(const std::stop_token& stop) {
  const auto has_work = [&] {
    return !announced_.empty() && awaiting_bytes_ < most_awaiting_bytes;
  };
  Lock lock(mutex_);
  while (may_fetch_.wait(lock, stop, has_work) && !stop.stop_requested()) {
    Extent extent = take_announced(announced_.begin());
    while (const std::shared_ptr<Range> held = range_at(extent.offset)) {
      extent.offset = held->extent.end;
    }
    const std::int64_t limit =
        until_next_range({extent.offset, extent.offset + largest_request_bytes}).end;
    extent.end = std::min(extent.end, limit);
    if (extent.bytes() <= 0) {
      continue;
    }
    std::int64_t wanted_bytes = extent.bytes();
    while (!announced_.empty()) {
      const Extent& next = announced_.front();
      const std::int64_t gap_bytes = next.offset - extent.end;
      if (gap_bytes < 0 || gap_bytes > largest_merged_gap_bytes || next.end > limit) {
        break;
      }
      extent.end = next.end;
      wanted_bytes += take_announced(announced_.begin()).bytes();
    }
    may_fetch_.notify_one();
    try {
      add_range(lock, extent, wanted_bytes);
    } catch (const std::exception&) {
      continue;  // A reader that needs the range requests it again.
    }
  }
}

}  // namespace millrace::storage
