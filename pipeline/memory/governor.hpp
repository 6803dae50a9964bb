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

// Memory is accounted for at two levels. A pass first waits for a Grant from the Governor, for all
// that its plan may need. Each buffer then holds a Lease, which is counted against that grant.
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

/// Returns a lease's bytes to its ledger.
struct LeaseDeleter {
  Pool pool = Pool::host;
  std::int64_t bytes = 0;
  std::string owner;

  void operator()(Ledger* ledger) const;
};

/// Counts some bytes in a Ledger until it is destroyed. Keep it beside the memory that it is for.
using Lease = std::unique_ptr<Ledger, LeaseDeleter>;

/// Counts the memory that is in use, by owner. Thread-safe. It must outlive its leases.
class Ledger {
 public:
  explicit Ledger(trace::Recorder* recorder = nullptr) : recorder_(recorder) {}

  /// Makes `parent` count this ledger's leases too, and record them in the trace instead. Call it
  /// while nothing is leased.
  void set_parent(Ledger& parent);

  /// Exceeding `limit_bytes` means a bug in the planner. The error then lists every owner's bytes.
  Lease lease(Pool pool, std::int64_t bytes, const std::string& owner, std::int64_t limit_bytes);

  Bytes live() const;
  Bytes peak() const;
  /// The largest single lease.
  Bytes largest() const;

 private:
  friend LeaseDeleter;

  /// The caller holds the mutex.
  void add(Pool pool, std::int64_t bytes);

  trace::Recorder* recorder_;
  Ledger* parent_ = nullptr;
  mutable std::mutex mutex_;
  Bytes live_;
  Bytes peak_;
  Bytes largest_;
  std::map<std::string, Bytes> live_by_owner_;
};

/// A counting semaphore over bytes, which serves its waiters in order of arrival. Thread-safe.
class ByteSemaphore {
 public:
  /// Waits until `bytes` more fit in `capacity_bytes`, and holds them until it is destroyed.
  class Permit {
   public:
    Permit(ByteSemaphore& semaphore, std::int64_t bytes, std::int64_t capacity_bytes,
           const std::stop_token& stop);
    Permit(const Permit&) = delete;
    Permit& operator=(const Permit&) = delete;
    ~Permit();

   private:
    ByteSemaphore& semaphore_;
    std::int64_t bytes_;
  };

  std::int64_t granted_bytes() const;

 private:
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<std::int64_t> waiting_;
  std::int64_t granted_bytes_ = 0;
};

/// Permits the host's memory, and that of each device, between runs. Thread-safe.
class Governor {
 public:
  Governor() = default;
  /// Sets `reserve` aside for short runs, so that a short run that fits in it never waits for a
  /// long one. A long run takes from the reserve only if it needs more than all the other memory.
  explicit Governor(Bytes reserve) : reserve_(reserve) {}
  /// Makes a governor for the items of one batch. Their grants count in `parent` too, and together
  /// stay within `cap`. `batch_ledger` counts all their leases.
  Governor(Governor& parent, Bytes cap, Ledger& batch_ledger)
      : parent_(&parent), cap_(cap), batch_ledger_(&batch_ledger) {}

  /// The sum of all grants, over all devices.
  Bytes granted() const;
  /// The bytes that are granted on a device to all runs, including those of other batches.
  std::int64_t granted_on(int device);

 private:
  friend class Grant;

  struct Semaphores {
    ByteSemaphore unreserved;  ///< Counts only the memory outside the reserve.
    ByteSemaphore all;
  };

  Governor& root() { return parent_ != nullptr ? *parent_ : *this; }
  Semaphores& semaphores(Pool pool, int device);

  Governor* parent_ = nullptr;
  Bytes cap_;
  Ledger* batch_ledger_ = nullptr;
  Bytes reserve_;
  Semaphores host_;
  mutable std::mutex mutex_;
  std::map<int, Semaphores> devices_;
};

/// Reserves all the memory that a pass may need on one device and on the host. It must outlive its
/// leases.
///
/// To avoid deadlock, a run that takes several grants takes them in ascending order of device, and
/// asks for the host's memory in the last one.
class Grant {
 public:
  /// Waits, in order of arrival, until all grants together fit in `capacity`. Throws
  /// ErrorKind::cancelled if a stop is requested first.
  Grant(Governor& governor, Bytes wanted, Bytes capacity, Ledger& ledger,
        const std::stop_token& stop, bool may_use_reserve = false, int device = 0);

  Lease lease(Pool pool, std::int64_t bytes, const std::string& owner) const;

 private:
  /// Releases permits in reverse order, so that a waiter that gets one finds the later ones free.
  struct Permits {
    Permits() = default;
    Permits(const Permits&) = delete;
    Permits& operator=(const Permits&) = delete;
    ~Permits();

    std::list<ByteSemaphore::Permit> taken;
  };

  Bytes bytes_;
  mutable Ledger ledger_;
  Permits permits_;
};

/// An uninitialised array in host memory, with its lease.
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
