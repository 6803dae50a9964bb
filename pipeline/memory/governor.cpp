#include "memory/governor.hpp"

#include "core/error.hpp"

namespace millrace::memory {

Bytes Governor::granted() const {
  const std::scoped_lock lock(mutex_);
  return granted_;
}

void Governor::take(Bytes wanted, Bytes capacity, const std::stop_token& stop) {
  ensure(wanted.device <= capacity.device && wanted.host <= capacity.host,
         "a plan fits in its budget");
  std::unique_lock lock(mutex_);
  const auto turn = waiting_.insert(waiting_.end(), wanted);
  changed_.wait(lock, stop, [&] {
    return waiting_.begin() == turn && granted_.device + wanted.device <= capacity.device &&
           granted_.host + wanted.host <= capacity.host;
  });
  waiting_.erase(turn);
  changed_.notify_all();
  fail_if_cancelled(stop);
  granted_.device += wanted.device;
  granted_.host += wanted.host;
}

void Governor::give_back(Bytes bytes) {
  const std::scoped_lock lock(mutex_);
  granted_.device -= bytes.device;
  granted_.host -= bytes.host;
  changed_.notify_all();
}

Grant::Grant(Governor& governor, Bytes wanted, Bytes capacity, Ledger& ledger,
             const std::stop_token& stop)
    : governor_(governor), bytes_(wanted), ledger_(ledger) {
  if (governor.parent_ == nullptr) {
    governor.take(wanted, capacity, stop);
    return;
  }
  ledger.count_in(*governor.whole_);
  governor.take(wanted, governor.cap_, stop);
  try {
    governor.parent_->take(wanted, capacity, stop);
  } catch (...) {
    governor.give_back(wanted);
    throw;
  }
}

Grant::~Grant() {
  if (governor_.parent_ != nullptr) {
    governor_.parent_->give_back(bytes_);
  }
  governor_.give_back(bytes_);
}

Lease Grant::lease(Pool pool, std::int64_t bytes, const std::string& owner) const {
  return ledger_.lease(pool, bytes, owner, bytes_[pool]);
}

}  // namespace millrace::memory
