#pragma once

#include <string>

#include "job/job.hpp"
#include "millrace/observer.hpp"
#include "plan/tuning_key.hpp"
#include "tune/search.hpp"

namespace millrace::tune {

struct Outcome {
  std::string device;
  Size full_size;  ///< The size of the largest output.
  Size sample;     ///< The size that it was cropped to for the timed runs.
  SearchResult search;
  plan::TuningKey key;
};

/// Searches for the job's fastest launch configuration within `seconds`. It writes none of the
/// job's outputs, stores nothing, and reports no progress. It throws any error that a run would
/// have.
Outcome tune(const job::Job& job, double seconds, const Observer& observer);

/// The job's tuning record before and after remember().
struct TunedConfig {
  job::LaunchConfig before;
  job::LaunchConfig now;
};

/// Updates the job's tuning record. Throws ErrorKind::file if the cache cannot be written.
TunedConfig remember(const Outcome& outcome);

}  // namespace millrace::tune
