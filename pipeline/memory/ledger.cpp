#include "memory/ledger.hpp"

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

}  // namespace millrace::memory
