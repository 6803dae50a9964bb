#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "core/blocks.hpp"
#include "plan/bound_job.hpp"
#include "plan/budgets.hpp"
#include "plan/rings.hpp"
#include "plan/scheduling.hpp"
#include "plan/shares.hpp"
#include "plan/tuning_key.hpp"

namespace millrace::plan {

/// A reduction over a whole image, such as a histogram, whose result later passes need.
struct Measurement {
  Pass pass;  ///< The measuring pass as it was before scheduling, which may have split it.
  Cuts cuts = Cuts::any;       ///< How the image may be cut into sections that are counted apart.
  bool is_sequential = false;  ///< An input can only be read from the top.
  int round = 0;               ///< How many measurements must finish in turn before this one.
  PlaneSpan over;  ///< The planes that it spans, as far as the job allows what the stage asked for.

  const graph::StackAxes& axes() const { return pass.graph.back().axes; }
  const graph::Counters& counters() const { return pass.graph.back().routine()->counters; }
};

/// Work on the host between two device passes. It follows the pass of a measurement, and turns that
/// pass's counts into what later passes read, such as the limits of a stretch.
struct HostStep {
  std::string label;            ///< The stage that asked for it.
  std::size_t measurement = 0;  ///< An index into Plan::measurements.
  std::function<void(std::span<const std::uint64_t> counts)> run;
  Product product;  ///< The product of the pass that counts.
};

using Step = std::variant<PlannedPass, HostStep>;

inline Product product_of(const Step& step) {
  const auto* planned = std::get_if<PlannedPass>(&step);
  return planned != nullptr ? planned->pass.product : std::get<HostStep>(step).product;
}

/// Which of a job's passes a Plan has.
struct Scope {
  enum class Passes {
    all,
    measuring,    ///< Only the passes that count statistics.
    from_inputs,  ///< The measuring passes, and those that compute outputs from the inputs.
    from_levels,  ///< Only the passes that go on halving a level that a part has kept.
  };
  Passes passes = Passes::all;
  Shard shard;  ///< Unless the Plan has all passes, its outputs are divided among shards.
  bool has_resident_rings = true;  ///< Rings may lie on the device.
};

/// Everything that is decided before a range of planes is run. `millrace plan` prints it.
struct Plan {
  PlaneRange planes;
  Scope scope;
  std::vector<Store> stores;
  /// The steps of an output run for each of `planes` that it has. Those of a ring run for each
  /// plane that other steps read of it.
  std::vector<Step> steps;
  std::vector<Ring> rings;
  /// The device memory that is held from the first plane to the last, for the rings that lie there
  /// and for the passes. If it is 0, each pass takes its own for each plane.
  std::int64_t held_device_bytes = 0;
  bool keeps_streams = false;  ///< The held memory has room for the buffers of all passes at once.

  std::shared_ptr<const Description> description;
  std::vector<OutputFormat> formats;  ///< One for each output.
  std::vector<Measurement> measurements;
  /// The rectangle of each written store that belongs to the scope's shard.
  std::map<StoreId, Rect> shard_regions;

  std::vector<DeviceInfo> devices;  ///< The best comes first. A Plan with no step has none.
  /// The budgets that the steps were scheduled for: the first device's, within those of the others.
  Budgets budgets;
  std::vector<Budgets> device_budgets;  ///< One for each device.
  TuningKey tuning_key;
  bool is_tuned = false;  ///< The steps follow what `millrace tune` has stored.

  std::vector<std::string> warnings;

  /// The steps that are device passes, in order.
  std::vector<PlannedPass> passes() const {
    std::vector<PlannedPass> found;
    for (const Step& step : steps) {
      if (const auto* planned = std::get_if<PlannedPass>(&step)) {
        found.push_back(*planned);
      }
    }
    return found;
  }
};

}  // namespace millrace::plan
