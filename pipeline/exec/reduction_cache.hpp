#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "objects/volume.hpp"
#include "plan/plan.hpp"

namespace millrace::exec {

/// The values of a measuring pass's counters.
using Counts = std::vector<std::uint64_t>;

/// Describes everything that the counts of a measuring pass depend on. `name_input` identifies the
/// file and page of a store. The result is empty if `name_input`'s is, or if the graph has a table
/// that is large or comes from another measurement.
std::optional<std::string> reduction_key(
    const plan::Pass& pass,
    const std::function<std::optional<std::string>(plan::StoreId)>& name_input);

/// Keeps the counts of measuring passes and the results of volumes, so that those which many runs
/// share are computed once. Thread-safe.
class ReductionCache {
 public:
  enum class Runs {
    items,    ///< The items of a batch share measurements that do not read their first input.
    regions,  ///< Runs that compute regions of one job's result share all of them.
  };

  explicit ReductionCache(Runs runs) : runs_(runs) {}

  /// Returns the counts of a plan's measurement for one plane. It calls `measure` unless another
  /// run has done so, and waits while another run is doing so.
  Counts find_or_measure(const plan::BoundJob& bound, const plan::Plan& plan,
                         std::span<const PlanePosition> planes, std::size_t measurement,
                         const std::function<Counts()>& measure);

  /// Does likewise for the result of the volume that starts at a plane of one of a plan's rings.
  objects::SharedResult find_or_conclude(const plan::Plan& plan, std::size_t ring,
                                         PlanePosition first,
                                         const std::function<objects::SharedResult()>& conclude);

 private:
  struct Entry {
    explicit Entry(std::string text) : key(std::move(text)) {}

    std::string key;
    std::mutex computing;
    Counts counts;
    objects::SharedResult result;
  };

  std::shared_ptr<Entry> entry_for(const plan::Plan& plan, std::string key);

  Runs runs_;
  std::mutex mutex_;
  std::deque<std::shared_ptr<Entry>> entries_;  ///< The newest comes last.
};

}  // namespace millrace::exec
