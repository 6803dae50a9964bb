#pragma once

#include <filesystem>
#include <future>
#include <vector>

#include "device/device.hpp"
#include "memory/governor.hpp"
#include "millrace/observer.hpp"
#include "run/findings.hpp"
#include "run/open_store.hpp"
#include "run/preparation.hpp"
#include "run/tally.hpp"

namespace millrace::run {

/// What the planes of an item share. It outlives their runs.
struct PlaneSetting {
  std::filesystem::path spool_folder;
  memory::Governor& governor;
  memory::Ledger& ledger;
  Tally& tally;
  const Observer& observer;
  trace::Recorder* recorder = nullptr;
  HeadStart& head_start;
  Findings* findings = nullptr;
};

/// Takes one prepared plane through its passes.
class PlaneRun {
 public:
  /// It takes the sources and uses up the plan of `prepared`. `sinks` has one for each output.
  /// Progress counts `later_planes` as being like this one.
  PlaneRun(const PlaneSetting& setting, Preparation& prepared, const std::vector<io::Sink*>& sinks,
           std::int64_t later_planes);

  /// Begins to read while the device is still opening. Where the driver refuses memory, it plans
  /// the pass again with less, and goes on.
  void run(const std::shared_future<device::Device&>& device);

 private:
  std::int64_t pixels_left() const;
  void open_spools();
  void close_spools();
  void measure(const std::shared_future<device::Device&>& device);
  /// Returns what the pass has measured, if that is what it does.
  std::vector<std::uint64_t> attempt_pass(const std::shared_future<device::Device&>& device);
  bool replan_pass();

  const PlaneSetting& setting_;
  Preparation& prepared_;  ///< Its plan has only the passes that are left.
  std::vector<OpenStore> stores_;
  std::int64_t later_pixels_ = 0;
  int measurements_ = 0;
};

}  // namespace millrace::run
