#pragma once

#include <memory>
#include <vector>

#include "server/worker/worker_process.hpp"

namespace millrace::server {

/// What is held against a job for the workers that died while it ran.
///
/// Only a death with no other job in flight is evidence. So a small job is rerun alone at once. A
/// large one would then keep all others waiting, so it shares the worker until deaths add up that
/// no other job has been blamed for.
class Suspicion {
 public:
  void add(const std::shared_ptr<Death>& death, bool was_alone);

  bool must_run_alone(bool is_large) const;
  bool is_guilty() const;
  /// Clears the jobs that shared its deaths.
  void take_the_blame() const;

 private:
  std::vector<std::shared_ptr<Death>> deaths_;
  int lone_weight_ = 0;
};

}  // namespace millrace::server
