#pragma once

#include <memory>
#include <string>
#include <vector>

#include "device/catalogue.hpp"
#include "io/source.hpp"
#include "job/job.hpp"
#include "millrace/observer.hpp"
#include "plan/plan.hpp"
#include "run/budgets.hpp"
#include "run/tuning_record.hpp"
#include "trace/recorder.hpp"

namespace millrace::run {

/// All that is decided before a run. `millrace plan` shows it.
struct Preparation {
  std::vector<std::unique_ptr<io::Source>> inputs;
  std::vector<ImageInfo> outputs;
  std::vector<OutputFormat> formats;
  device::Info device;
  Budgets budgets;
  TuningRecord tuning;
  bool is_tuned = false;  ///< The plan follows what the record holds.
  plan::Plan plan;
  std::vector<std::string> warnings;
};

/// Reads the inputs' headers, chooses a device and plans. It writes nothing and opens no device.
/// An engine's first run must wait for one to open, so it plans to read ahead.
Preparation prepare(const job::Job& job, const millrace::Engine::Options& options,
                    trace::Recorder* recorder = nullptr, bool is_first_run = true);

/// Tells the observer of the device and the warnings.
void announce(const Preparation& prepared, const Observer& observer);

}  // namespace millrace::run
