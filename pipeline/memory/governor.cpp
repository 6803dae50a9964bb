#include "memory/governor.hpp"

#include "core/error.hpp"

namespace millrace::memory {

Bytes Governor::granted() const {
  const std::scoped_lock lock(mutex_);
  return granted_;
}

Grant::Grant(Governor& governor, Bytes wanted, Bytes capacity, Ledger& ledger,
             const std::stop_token& stop)
    : governor_(governor), bytes_(wanted), ledger_(ledger) {
  ensure(wanted.device <= capacity.device && wanted.host <= capacity.host,
         "a plan fits in its budget");
  std::unique_lock lock(governor.mutex_);
  governor.waiting_.push_back(this);
  governor.changed_.wait(lock, stop, [&] {
    return governor.waiting_.front() == this &&
           governor.granted_.device + wanted.device <= capacity.device &&
           governor.granted_.host + wanted.host <= capacity.host;
  });
  governor.waiting_.remove(this);
  governor.changed_.notify_all();
  fail_if_cancelled(stop);
  governor.granted_.device += wanted.device;
  governor.granted_.host += wanted.host;
}

Grant::~Grant() {
  const std::scoped_lock lock(governor_.mutex_);
  governor_.granted_.device -= bytes_.device;
  governor_.granted_.host -= bytes_.host;
  governor_.changed_.notify_all();
}

Lease Grant::lease(Pool pool, std::int64_t bytes, const std::string& owner) const {
  return ledger_.lease(pool, bytes, owner, bytes_[pool]);
}

}  // namespace millrace::memory
