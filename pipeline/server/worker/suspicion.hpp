#pragma once

#include <memory>
#include <vector>

#include "server/worker/worker_process.hpp"

namespace millrace::server {

/// What is held against a job for the workers that died while it ran.
///
/// Only a death with no other job in flight is evidence, so a suspect gets a *trial*: the worker to
/// itself, until it has ended or has lasted well past the time of its deaths. That keeps all others
/// waiting, so a long job gets one only after several deaths that no other has been blamed for.
class Suspicion {
 public:
  /// The job had been running for `after_s`.
  void add(const std::shared_ptr<Death>& death, double after_s, bool was_alone);

  /// Of the deaths that no job has been blamed for.
  int weight() const;
  bool needs_trial(bool is_long) const;
  double trial_s(bool is_long) const;
  /// For one that has outlasted its trial.
  void acquit();

  bool is_guilty() const;
  /// Clears the jobs that shared its deaths.
  void take_the_blame() const;

 private:
  std::vector<std::shared_ptr<Death>> deaths_;
  int lone_weight_ = 0;
  double longest_run_s_ = 0;
  double most_short_trial_s_ = 10;
};

}  // namespace millrace::server
