#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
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

}  // namespace millrace::memory
