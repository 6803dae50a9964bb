#include "memory/governor.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace millrace::memory {

Bytes Allowance::granted() const {
  const std::scoped_lock lock(mutex_);
  return granted_;
}

Allowance::Share::Share(Allowance& allowance, Bytes wanted, Bytes capacity,
                        const std::stop_token& stop)
    : allowance_(allowance), bytes_(wanted) {
  ensure(wanted.fits_in(capacity), "a plan fits in its budget");
  std::unique_lock lock(allowance.mutex_);
  const auto turn = allowance.waiting_.insert(allowance.waiting_.end(), wanted);
  allowance.changed_.wait(lock, stop, [&] {
    return allowance.waiting_.begin() == turn && (allowance.granted_ + wanted).fits_in(capacity);
  });
  allowance.waiting_.erase(turn);
  allowance.changed_.notify_all();
  fail_if_cancelled(stop);
  allowance.granted_ = allowance.granted_ + wanted;
}

Allowance::Share::~Share() {
  const std::scoped_lock lock(allowance_.mutex_);
  allowance_.granted_ = allowance_.granted_ - bytes_;
  allowance_.changed_.notify_all();
}

Grant::Grant(Governor& governor, Bytes wanted, Bytes capacity, Ledger& ledger,
             const std::stop_token& stop, bool is_brief)
    : bytes_(wanted), ledger_(ledger) {
  Governor& top = governor.parent_ != nullptr ? *governor.parent_ : governor;
  if (governor.parent_ != nullptr) {
    ledger.count_in(*governor.whole_);
    shares_.emplace_back(governor.all_, wanted, governor.cap_, stop);
  }
  // Lasting runs wait for each other here, where they hold up no brief one.
  const Bytes rest = capacity - top.reserve_;
  const Bytes beyond = is_brief ? wanted - top.reserve_ : wanted;
  const Bytes part{std::clamp<std::int64_t>(beyond.device, 0, rest.device),
                   std::clamp<std::int64_t>(beyond.host, 0, rest.host)};
  if (top.reserve_ != Bytes{} && part != Bytes{}) {
    shares_.emplace_back(top.unreserved_, part, rest, stop);
  }
  shares_.emplace_back(top.all_, wanted, capacity, stop);
}

/// The last taken goes back first, so that whoever is let in finds all of this grant gone.
Grant::~Grant() {
  while (!shares_.empty()) {
    shares_.pop_back();
  }
}

Lease Grant::lease(Pool pool, std::int64_t bytes, const std::string& owner) const {
  return ledger_.lease(pool, bytes, owner, bytes_[pool]);
}

}  // namespace millrace::memory
