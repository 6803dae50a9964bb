#include "memory/governor.hpp"
#include <algorithm>
#include "core/error.hpp"

namespace millrace::memory {

void Repayment::operator()(Ledger* ledger) const {
  const std::scoped_lock lock(ledger->mutex_);
  ledger->live_by_owner_.at(owner)[pool] -= bytes;
  ledger->add(pool, -bytes);
}

void Ledger::count_in(Ledger& whole) {
  const std::scoped_lock lock(mutex_);
  whole_ = &whole;
}

Lease Ledger::lease(Pool pool, std::int64_t bytes, const std::string& owner,
                    std::int64_t limit_bytes) {
  Repayment repayment{pool, bytes, owner};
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
  return {this, std::move(repayment)};
}

void Ledger::add(Pool pool, std::int64_t bytes) {
  live_[pool] += bytes;
  peak_[pool] = std::max(peak_[pool], live_[pool]);
  largest_[pool] = std::max(largest_[pool], bytes);
  if (whole_ != nullptr) {
    const std::scoped_lock lock(whole_->mutex_);
    whole_->add(pool, bytes);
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

std::int64_t Allowance::granted_bytes() const {
  const std::scoped_lock lock(mutex_);
  return granted_bytes_;
}

Allowance::Share::Share(Allowance& allowance, std::int64_t bytes, std::int64_t capacity_bytes,
                        const std::stop_token& stop)
    : allowance_(allowance), bytes_(bytes) {
  ensure(bytes <= capacity_bytes, "a plan fits in its budget");
  std::unique_lock lock(allowance.mutex_);
  const auto turn = allowance.waiting_.insert(allowance.waiting_.end(), bytes);
  allowance.changed_.wait(lock, stop, [&] {
    return allowance.waiting_.begin() == turn && allowance.granted_bytes_ + bytes <= capacity_bytes;
  });
  allowance.waiting_.erase(turn);
  allowance.changed_.notify_all();
  fail_if_cancelled(stop);
  allowance.granted_bytes_ += bytes;
}

Allowance::Share::~Share() {
  const std::scoped_lock lock(allowance_.mutex_);
  allowance_.granted_bytes_ -= bytes_;
  allowance_.changed_.notify_all();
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
  return top().allowances(Pool::device, device).all.granted_bytes();
}

Governor::Allowances& Governor::allowances(Pool pool, int device) {
  const std::scoped_lock lock(mutex_);
  return pool == Pool::host ? host_ : devices_[device];
}

Grant::Shares::~Shares() {
  while (!taken.empty()) {
    taken.pop_back();
  }
}

Grant::Grant(Governor& governor, Bytes wanted, Bytes capacity, Ledger& ledger,
             const std::stop_token& stop, bool is_brief, int device)
    : bytes_(wanted) {
  ledger_.count_in(ledger);
  if (governor.parent_ != nullptr) {
    ledger.count_in(*governor.whole_);
  }
  const auto take = [&](Allowance& allowance, std::int64_t bytes, std::int64_t capacity_bytes) {
    if (bytes > 0) {
      shares_.taken.emplace_back(allowance, bytes, capacity_bytes, stop);
    }
  };
  for (const Pool pool : {Pool::device, Pool::host}) {
    if (governor.parent_ != nullptr) {
      take(governor.allowances(pool, device).all, wanted[pool], governor.cap_[pool]);
    }
    Governor::Allowances& shared = governor.top().allowances(pool, device);
    if (const std::int64_t reserve = governor.top().reserve_[pool]; reserve > 0) {
      // Lasting runs wait for each other here, where they hold up no brief one.
      const std::int64_t rest = capacity[pool] - reserve;
      take(shared.unreserved, std::min(wanted[pool] - (is_brief ? reserve : 0), rest), rest);
    }
    take(shared.all, wanted[pool], capacity[pool]);
  }
}

Lease Grant::lease(Pool pool, std::int64_t bytes, const std::string& owner) const {
  return ledger_.lease(pool, bytes, owner, bytes_[pool]);
}

}  // namespace millrace::memory
