#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <stop_token>
#include <string>

#include "memory/ledger.hpp"

namespace millrace::memory {

/// Shares memory between runs. Thread-safe.
class Governor {
 public:
  /// The sum of all grants.
  Bytes granted() const;

 private:
  friend class Grant;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<const class Grant*> waiting_;
  Bytes granted_;
};

/// All the memory that a pass may need. It is taken at once, since two half-served runs would
/// wait for each other for ever. It outlives its leases.
class Grant {
 public:
  /// Waits, in order of arrival, until all grants together fit in `capacity`. Throws
  /// ErrorKind::cancelled if `stop` comes first.
  Grant(Governor& governor, Bytes wanted, Bytes capacity, Ledger& ledger,
        const std::stop_token& stop);
  Grant(const Grant&) = delete;
  Grant& operator=(const Grant&) = delete;
  ~Grant();

  Lease lease(Pool pool, std::int64_t bytes, const std::string& owner) const;

 private:
  Governor& governor_;
  Bytes bytes_;
  Ledger& ledger_;
};

}  // namespace millrace::memory
