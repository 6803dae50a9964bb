#pragma once

#include <string>

#include "job/job.hpp"
#include "millrace/observer.hpp"
#include "plan/tuning_key.hpp"
#include "tune/search.hpp"

namespace millrace::tune {

struct Outcome {
  std::string device;
  Size whole;  ///< Of the largest output.
  Size sample;
  Findings findings;
  plan::TuningKey key;
};

/// Searches for the job's fastest shape within `seconds`. It writes none of the job's outputs, and
/// remembers nothing. Throws what a run of the job would fail with. The observer hears of no
/// progress.
Outcome tune(const job::Job& job, double seconds, const Observer& observer);

struct Kept {
  job::LaunchConfig before;
  job::LaunchConfig now;
};

/// Brings the record up to date. Throws ErrorKind::file if the cache cannot be written.
Kept keep(const Outcome& outcome);

}  // namespace millrace::tune
