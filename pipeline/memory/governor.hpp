#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <stop_token>
#include <string>

#include "memory/ledger.hpp"

namespace millrace::memory {

/// Hands out bytes in order of arrival. Thread-safe.
class Allowance {
 public:
  /// Waits until all shares together fit in the capacity, and keeps its own for as long as it
  /// lives.
  class Share {
   public:
    Share(Allowance& allowance, std::int64_t bytes, std::int64_t capacity_bytes,
          const std::stop_token& stop);
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share();

   private:
    Allowance& allowance_;
    std::int64_t bytes_;
  };

  std::int64_t granted_bytes() const;

 private:
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<std::int64_t> waiting_;
  std::int64_t granted_bytes_ = 0;
};

/// Shares the host's memory, and that of each device, between runs. Thread-safe.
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

  /// The sum of all grants, over all devices.
  Bytes granted() const;
  /// What all the runs of the engine hold there.
  std::int64_t granted_on(int device);

 private:
  friend class Grant;

  struct Allowances {
    Allowance unreserved;
    Allowance all;
  };

  Governor& top() { return parent_ != nullptr ? *parent_ : *this; }
  Allowances& allowances(Pool pool, int device);

  Governor* parent_ = nullptr;
  Bytes cap_;
  Ledger* whole_ = nullptr;
  Bytes reserve_;
  Allowances host_;
  mutable std::mutex mutex_;
  std::map<int, Allowances> devices_;
};

/// All the memory that a pass may need on one device and on the host. It outlives its leases.
///
/// Two half-served runs would wait for each other for ever. So a run that takes several grants
/// takes them by rising device, and the host's memory with the last.
class Grant {
 public:
  /// Waits, in order of arrival, until all grants together fit in `capacity`. Throws
  /// ErrorKind::cancelled if `stop` comes first.
  Grant(Governor& governor, Bytes wanted, Bytes capacity, Ledger& ledger,
        const std::stop_token& stop, bool is_brief = false, int device = 0);

  Lease lease(Pool pool, std::int64_t bytes, const std::string& owner) const;

 private:
  /// The last taken goes back first, so that whoever is let in finds the rest gone too.
  struct Shares {
    Shares() = default;
    Shares(const Shares&) = delete;
    Shares& operator=(const Shares&) = delete;
    ~Shares();

    std::list<Allowance::Share> taken;
  };

  Bytes bytes_;
  mutable Ledger ledger_;
  Shares shares_;
};

}  // namespace millrace::memory
