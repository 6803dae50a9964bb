#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "device/discovery.hpp"
#include "formats/dataset.hpp"
#include "job/job.hpp"
#include "millrace/observer.hpp"
#include "plan/describe.hpp"
#include "plan/plan.hpp"
#include "plan/shares.hpp"
#include "run/budgets.hpp"
#include "run/head_start.hpp"
#include "run/input_files.hpp"
#include "run/tuning_record.hpp"
#include "trace/recorder.hpp"

namespace millrace::run {

struct OutputPart {
  std::size_t output = 0;
  Layer part;
};

/// What cutting a measuring pass into slices must know.
struct Measurement {
  Size size;
  plan::Cuts cuts = plan::Cuts::any;
  bool reads_from_the_top = false;
  int round = 0;
};

/// All that is decided before one plane is run. `millrace plan` shows it.
struct Preparation {
  Planes planes;
  std::vector<std::unique_ptr<formats::BlockSource>> inputs;
  std::vector<std::int64_t> pages;                           ///< Of each input.
  std::vector<std::unique_ptr<formats::BlockSource>> masks;  ///< By plan::Description::masks.
  std::vector<ImageInfo> outputs;
  std::vector<OutputFormat> formats;
  std::map<plan::StoreId, OutputPart> parts;
  std::vector<device::Info> devices;  ///< The best first. None if there is no pass to run.
  Budgets budgets;                    ///< For the first, and within those of the others.
  std::vector<Budgets> own_budgets;   ///< By device.
  TuningRecord tuning;
  bool is_tuned = false;  ///< The plan follows what the record holds.
  plan::Plan plan;
  std::vector<Measurement> measurements;  ///< By measuring pass.
  std::map<plan::StoreId, Rect> share;    ///< A shard's pixels of the stores that its part holds.
  std::vector<std::string> warnings;

  /// The one that the plan is made for.
  const device::Info& device() const { return devices.at(0); }
};

plan::Description describe_plane(const job::Job& job,
                                 const std::vector<std::unique_ptr<formats::BlockSource>>& inputs);

/// The output's keys, for inputs that have these planes.
OutputFormat format_of(const job::Output& output, const Planes& planes);

/// Reads a plane's headers, chooses devices and plans. It writes nothing and opens no device.
/// The inputs get the head start, if there is one.
Preparation prepare(const job::Job& job, InputFiles& files, std::int64_t plane,
                    const Sharing& options, trace::Recorder* recorder, const HeadStart* head_start);

/// The same for the first plane.
Preparation prepare(const job::Job& job);

/// Tells the observer of the device and the warnings.
void announce(const Preparation& prepared, const Observer& observer);

}  // namespace millrace::run
