#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "exec/open_store.hpp"
#include "exec/reduction_cache.hpp"
#include "plan/plan.hpp"

namespace millrace::exec {

/// Keeps the counts of measurements that are made section by section, perhaps by several runs.
/// `measurement` is an index into Plan::measurements.
class SectionCounts {
 public:
  virtual ~SectionCounts() = default;

  /// The sections that this run has yet to count, by their indices.
  virtual std::map<int, Rect> pending(std::size_t measurement) const = 0;
  virtual void add(std::size_t measurement, int section, const Counts& counts) = 0;
  /// Returns the counts of the whole image, or nothing if some section is still missing.
  virtual std::optional<Counts> total(std::size_t measurement,
                                      const graph::Counters& counters) const = 0;
};

/// Keeps the summaries of one plane's tiles, for other shards or for a run that is resumed.
class SavedSummaries {
 public:
  using Take = std::function<void(std::int64_t tile, std::span<const std::byte> summary)>;

  virtual ~SavedSummaries() = default;

  /// The region that this run summarises for all shards, if the present round is the volume's.
  virtual std::optional<Rect> share() const = 0;
  /// Gives each summary that an earlier run has saved.
  virtual void load(const Take& take) const = 0;
  /// Thread-safe.
  virtual void save(std::int64_t tile, std::span<const std::byte> summary) = 0;
};

/// Where the results of a Plan go, and which of their blocks are wanted.
class Destination {
 public:
  virtual ~Destination() = default;

  /// Gives each store of an output that has this plane of the job its sink, and marks the blocks
  /// that need no writing as done.
  virtual void begin_plane(const plan::Plan& plan, std::int64_t plane,
                           std::span<OpenStore> stores) = 0;
  /// Is called once every block of the plane is written.
  virtual void end_plane(std::int64_t /*plane*/) {}
  /// Gives the sections of a plane, until the next call. Null if its measurements are made whole.
  /// `plane` is a BoundJob::number_of(), since any image of the job may be measured.
  virtual SectionCounts* section_counts(const plan::Plan& /*plan*/, std::int64_t /*plane*/) {
    return nullptr;
  }
  /// Null if the run keeps no summaries of a volume's ring. `plane` is as above.
  virtual std::shared_ptr<SavedSummaries> saved_summaries(const plan::Plan& /*plan*/,
                                                          std::size_t /*ring*/,
                                                          std::int64_t /*plane*/) {
    return nullptr;
  }
};

}  // namespace millrace::exec
