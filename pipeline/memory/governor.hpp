#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <stop_token>
#include <string>

#include "memory/ledger.hpp"

namespace millrace::memory {

/// Hands out bytes in order of arrival. Thread-safe.
class Allowance {
 public:
  /// Waits until all shares together fit in `capacity`, and keeps its own for as long as it lives.
  class Share {
   public:
    Share(Allowance& allowance, Bytes wanted, Bytes capacity, const std::stop_token& stop);
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share();

   private:
    Allowance& allowance_;
    Bytes bytes_;
  };

  Bytes granted() const;

 private:
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<Bytes> waiting_;
  Bytes granted_;
};

/// Shares memory between runs. Thread-safe.
class Governor {
 public:
  Governor() = default;
  /// It keeps `reserve` for brief runs, so that one that fits there waits for no lasting run. A
  /// lasting run takes from the reserve only if it needs more than all the rest.
  explicit Governor(Bytes reserve) : reserve_(reserve) {}
  /// For the items of one batch. Its grants are also grants of `parent`, together they stay within
  /// `cap`, and `whole` counts their leases.
  Governor(Governor& parent, Bytes cap, Ledger& whole)
      : parent_(&parent), cap_(cap), whole_(&whole) {}

  /// The sum of all grants.
  Bytes granted() const { return all_.granted(); }

 private:
  friend class Grant;

  Governor* parent_ = nullptr;
  Bytes cap_;
  Ledger* whole_ = nullptr;
  Bytes reserve_;
  Allowance unreserved_;
  Allowance all_;
};

/// All the memory that a pass may need. It is taken at once, since two half-served runs would
/// wait for each other for ever. It outlives its leases.
class Grant {
 public:
  /// Waits, in order of arrival, until all grants together fit in `capacity`. Throws
  /// ErrorKind::cancelled if `stop` comes first.
  Grant(Governor& governor, Bytes wanted, Bytes capacity, Ledger& ledger,
        const std::stop_token& stop, bool is_brief = false);
  Grant(const Grant&) = delete;
  Grant& operator=(const Grant&) = delete;
  ~Grant();

  Lease lease(Pool pool, std::int64_t bytes, const std::string& owner) const;

 private:
  Bytes bytes_;
  Ledger& ledger_;
  std::list<Allowance::Share> shares_;
};

}  // namespace millrace::memory
