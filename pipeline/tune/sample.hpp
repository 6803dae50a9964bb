#pragma once

#include <stop_token>

#include "batch/engine.hpp"
#include "core/stopwatch.hpp"
#include "job/job.hpp"
#include "plan/plan.hpp"
#include "storage/temporary.hpp"
#include "tune/search.hpp"

namespace millrace::tune {

/// Runs a sample of a job: the same stages, with every output cropped. The outputs go to a hidden
/// temporary folder, which is beside the job's first output so that it is on the same disk.
class SampleRunner final : public Runner {
 public:
  /// `plan` is the whole job's plan, with the configuration `untuned`. It must outlive the
  /// runner.
  SampleRunner(const job::Job& job, const plan::Plan& plan, const job::LaunchConfig& untuned,
               std::stop_token stop);
  SampleRunner(const SampleRunner&) = delete;
  SampleRunner& operator=(const SampleRunner&) = delete;

  /// Grows the sample until one untuned run of it takes about `run_s`.
  void calibrate(double run_s);

  /// The size of the job's largest output.
  Size full_size() const { return full_size_; }
  /// The size that the largest output is cropped to.
  Size sample_size() const { return crop_of(full_size_).size(); }

  Check check(const job::LaunchConfig& config) override;
  Timing time(const job::LaunchConfig& config) override;
  double elapsed_s() const override { return stopwatch_.seconds(); }

 private:
  /// Crops the largest output to about `pixels`, but no smaller than `chunk`. The other outputs are
  /// cropped in proportion.
  void resize(double pixels, Size chunk);
  Rect crop_of(Size image) const;
  /// The ratio of the full size's area to the sample's.
  double scale() const;
  Report run(const job::LaunchConfig& config, trace::Recorder* recorder);

  const plan::Plan& plan_;
  job::LaunchConfig untuned_;
  std::stop_token stop_;
  Stopwatch stopwatch_;
  Size full_size_;
  Size wanted_size_;
  graph::Definition crop_;
  job::Job job_;
  storage::TemporaryFolder folder_;
  batch::Engine engine_;
  exec::ReductionCache reductions_{exec::ReductionCache::Runs::regions};
};

}  // namespace millrace::tune
