#pragma once

#include <filesystem>
#include <future>
#include <vector>

#include "device/device.hpp"
#include "job/job.hpp"
#include "memory/governor.hpp"
#include "millrace/observer.hpp"
#include "millrace/report.hpp"
#include "run/open_store.hpp"
#include "run/preparation.hpp"
#include "run/tally.hpp"

namespace millrace::run {

/// Takes a prepared job through its passes. Destroyed early, it leaves no file.
class JobRun {
 public:
  JobRun(const job::Job& job, Preparation prepared, memory::Governor& governor,
         const Observer& observer, trace::Recorder* recorder);

  /// Creates the outputs and begins to read while the device is still opening. Where the driver
  /// refuses memory, it plans the pass again with less, and goes on.
  void run(const std::shared_future<device::Device&>& device);

  /// Adds the figures so far to a report that has the job's item.
  void account(Report& report) const;

 private:
  void create_outputs();
  void open_spools();
  void close_spools();
  void count_pixels();
  void attempt_pass(const std::shared_future<device::Device&>& device);
  bool replan_pass();
  void publish_outputs();

  const job::Job& job_;
  Preparation prepared_;  ///< Its plan has only the passes that are left.
  memory::Governor& governor_;
  const Observer& observer_;
  trace::Recorder* recorder_;
  memory::Ledger ledger_{recorder_};
  std::vector<OpenStore> stores_;
  Tally tally_;
  Size chunk_;
  int replans_ = 0;
};

}  // namespace millrace::run
