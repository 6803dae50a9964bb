#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <stop_token>
#include <string>
#include "trace/recorder.hpp"

namespace millrace::memory {

/// OpenCL buffers, pinned ones included, are `device`. All other pixel memory is `host`.
enum class Pool { device, host };

struct Bytes {
  std::int64_t device = 0;
  std::int64_t host = 0;

  std::int64_t& operator[](Pool pool) { return pool == Pool::device ? device : host; }
  std::int64_t operator[](Pool pool) const { return pool == Pool::device ? device : host; }
  bool operator==(const Bytes&) const = default;
  Bytes operator+(Bytes other) const { return {device + other.device, host + other.host}; }
  Bytes operator-(Bytes other) const { return {device - other.device, host - other.host}; }
  bool fits_in(Bytes room) const { return device <= room.device && host <= room.host; }
};

class Ledger;

/// Ends a lease.
struct Repayment {
  Pool pool = Pool::host;
  std::int64_t bytes = 0;
  std::string owner;

  void operator()(Ledger* ledger) const;
};

/// The right to hold some bytes, for as long as it lives.
using Lease = std::unique_ptr<Ledger, Repayment>;

/// The memory that one run holds. It is thread-safe, and outlives its leases.
class Ledger {
 public:
  explicit Ledger(trace::Recorder* recorder = nullptr) : recorder_(recorder) {}

  /// From now on all that this holds counts in `whole` too, which records it in its stead. Call it
  /// while nothing is leased.
  void count_in(Ledger& whole);

  /// Going past `limit_bytes` is a bug of the planner, and the error lists who holds what.
  Lease lease(Pool pool, std::int64_t bytes, const std::string& owner, std::int64_t limit_bytes);

  Bytes live() const;
  Bytes peak() const;
  /// The largest single lease.
  Bytes largest() const;

 private:
  friend Repayment;

  /// Under the mutex.
  void add(Pool pool, std::int64_t bytes);

  trace::Recorder* recorder_;
  Ledger* whole_ = nullptr;
  mutable std::mutex mutex_;
  Bytes live_;
  Bytes peak_;
  Bytes largest_;
  std::map<std::string, Bytes> live_by_owner_;
};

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

/// Ordinary memory, not yet written, with its lease.
template <typename Value = std::byte>
class HostBuffer {
 public:
  HostBuffer(const Grant& grant, std::int64_t bytes, const std::string& owner)
      : lease_(grant.lease(Pool::host, bytes, owner)),
        count_(bytes / sizeof(Value)),
        values_(std::make_unique_for_overwrite<Array>(count_)) {}

  std::span<Value> values() const { return {values_.get(), count_}; }

 private:
  using Array = Value[];  // NOLINT(modernize-avoid-c-arrays): a vector would write every page.

  Lease lease_;
  std::size_t count_;
  std::unique_ptr<Array> values_;
};

}  // namespace millrace::memory
