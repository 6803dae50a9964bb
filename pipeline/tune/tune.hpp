#pragma once

#include <filesystem>
#include <stop_token>
#include <string>

#include "job/job.hpp"
#include "run/tuning_record.hpp"
#include "tune/search.hpp"

namespace millrace::tune {

struct Outcome {
  std::string device;
  Size whole;  ///< Of the largest output.
  Size sample;
  Findings findings;
  run::TuningRecord record;
};

/// Searches for the job's fastest shape within `seconds`. It writes none of the job's outputs, and
/// remembers nothing. Throws what a run of the job would fail with.
Outcome tune(const job::Job& job, double seconds, const std::stop_token& stop);

/// Remembers the winner and returns its file, or forgets an older one if the untuned shape won.
/// Throws ErrorKind::file if the cache cannot be written.
std::filesystem::path keep(const Outcome& outcome);

}  // namespace millrace::tune
