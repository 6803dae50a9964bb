#include "memory/governor.hpp"
#include <algorithm>
#include "core/error.hpp"

namespace millrace::memory {

void LeaseDeleter::operator()(Ledger* ledger) const {
  const std::scoped_lock lock(ledger->mutex_);
  ledger->live_by_owner_.at(owner)[pool] -= bytes;
  ledger->add(pool, -bytes);
}

void Ledger::set_parent(Ledger& parent) {
  const std::scoped_lock lock(mutex_);
  parent_ = &parent;
}

Lease Ledger::lease(Pool pool, std::int64_t bytes, const std::string& owner,
                    std::int64_t limit_bytes) {
  LeaseDeleter deleter{pool, bytes, owner};
  const std::scoped_lock lock(mutex_);
  if (live_[pool] + bytes > limit_bytes) {
    std::string holders;
    for (const auto& [name, held] : live_by_owner_) {
      holders += held[pool] > 0 ? fmt::format("; {} holds {}", name, held[pool]) : "";
    }
    fail(ErrorKind::internal, "{} asked for {} bytes, which is past the {} that were planned{}",
         owner, bytes, limit_bytes, holders);
  }
  live_by_owner_[owner][pool] += bytes;
  add(pool, bytes);
  return {this, std::move(deleter)};
}

void Ledger::add(Pool pool, std::int64_t bytes) {
  live_[pool] += bytes;
  peak_[pool] = std::max(peak_[pool], live_[pool]);
  largest_[pool] = std::max(largest_[pool], bytes);
  if (parent_ != nullptr) {
    const std::scoped_lock lock(parent_->mutex_);
    parent_->add(pool, bytes);
  } else if (recorder_ != nullptr) {
    recorder_->add_memory(live_.device, live_.host);
  }
}

Bytes Ledger::live() const {
  const std::scoped_lock lock(mutex_);
  return live_;
}

Bytes Ledger::peak() const {
  const std::scoped_lock lock(mutex_);
  return peak_;
}

Bytes Ledger::largest() const {
  const std::scoped_lock lock(mutex_);
  return largest_;
}

std::int64_t ByteSemaphore::granted_bytes() const {
  const std::scoped_lock lock(mutex_);
  return granted_bytes_;
}

ByteSemaphore::Permit::Permit(ByteSemaphore& semaphore, std::int64_t bytes,
                              std::int64_t capacity_bytes, const std::stop_token& stop)
    : semaphore_(semaphore), bytes_(bytes) {
  ensure(bytes <= capacity_bytes, "a plan fits in its budget");
  std::unique_lock lock(semaphore.mutex_);
  const auto ticket = semaphore.waiting_.insert(semaphore.waiting_.end(), bytes);
  semaphore.changed_.wait(lock, stop, [&] {
    return semaphore.waiting_.begin() == ticket &&
           semaphore.granted_bytes_ + bytes <= capacity_bytes;
  });
  semaphore.waiting_.erase(ticket);
  semaphore.changed_.notify_all();
  fail_if_cancelled(stop);
  semaphore.granted_bytes_ += bytes;
}

ByteSemaphore::Permit::~Permit() {
  const std::scoped_lock lock(semaphore_.mutex_);
  semaphore_.granted_bytes_ -= bytes_;
  semaphore_.changed_.notify_all();
}

Bytes Governor::granted() const {
  Bytes sum{.host = host_.all.granted_bytes()};
  const std::scoped_lock lock(mutex_);
  for (const auto& [device, each] : devices_) {
    sum.device += each.all.granted_bytes();
  }
  return sum;
}

std::int64_t Governor::granted_on(int device) {
  return root().semaphores(Pool::device, device).all.granted_bytes();
}

Governor::Semaphores& Governor::semaphores(Pool pool, int device) {
  const std::scoped_lock lock(mutex_);
  return pool == Pool::host ? host_ : devices_[device];
}

Grant::Permits::~Permits() {
  while (!taken.empty()) {
    taken.pop_back();
  }
}

Grant::Grant(Governor& governor, Bytes wanted, Bytes capacity, Ledger& ledger,
             const std::stop_token& stop, bool may_use_reserve, int device)
    : bytes_(wanted) {
  ledger_.set_parent(ledger);
  if (governor.parent_ != nullptr) {
    ledger.set_parent(*governor.batch_ledger_);
  }
  const auto take = [&](ByteSemaphore& semaphore, std::int64_t bytes, std::int64_t capacity_bytes) {
    if (bytes > 0) {
      permits_.taken.emplace_back(semaphore, bytes, capacity_bytes, stop);
    }
  };
  for (const Pool pool : {Pool::device, Pool::host}) {
    if (governor.parent_ != nullptr) {
      take(governor.semaphores(pool, device).all, wanted[pool], governor.cap_[pool]);
    }
    Governor::Semaphores& shared = governor.root().semaphores(pool, device);
    if (const std::int64_t reserve = governor.root().reserve_[pool]; reserve > 0) {
      // Long runs queue here, so that they do not block short runs in the queue for `all`.
      const std::int64_t unreserved_bytes = capacity[pool] - reserve;
      take(shared.unreserved,
           std::min(wanted[pool] - (may_use_reserve ? reserve : 0), unreserved_bytes),
           unreserved_bytes);
    }
    take(shared.all, wanted[pool], capacity[pool]);
  }
}

Lease Grant::lease(Pool pool, std::int64_t bytes, const std::string& owner) const {
  return ledger_.lease(pool, bytes, owner, bytes_[pool]);
}

}  // namespace millrace::memory
