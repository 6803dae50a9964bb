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
  Governor() = default;
  /// For the items of one batch. Its grants are also grants of `parent`, together they stay within
  /// `cap`, and `whole` counts their leases.
  Governor(Governor& parent, Bytes cap, Ledger& whole)
      : parent_(&parent), cap_(cap), whole_(&whole) {}

  /// The sum of all grants.
  Bytes granted() const;

 private:
  friend class Grant;

  void take(Bytes wanted, Bytes capacity, const std::stop_token& stop);
  void give_back(Bytes bytes);

  Governor* parent_ = nullptr;
  Bytes cap_;
  Ledger* whole_ = nullptr;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<Bytes> waiting_;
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
