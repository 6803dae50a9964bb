#pragma once

#include <string>

#include "job/job.hpp"
#include "millrace/report.hpp"
#include "profile/analysis.hpp"

namespace millrace::profile {

/// The settings of a job that the verdict's advice depends on, so that it suggests only changes.
struct JobSettings {
  bool fast_math = false;
  bool spare_cores = false;  ///< The `threads` setting leaves some cores unused.
  bool sync = false;
  bool high_level = false;            ///< An output's `compression_level` is above the fastest.
  bool device_could_deflate = false;  ///< An output could use `encoder: device`, but does not.
  bool compressed_tiff = false;
  bool uncompressed_tiff = false;
  bool png = false;
  bool other_format = false;  ///< An output's format is encoded by a single thread.
};

JobSettings settings_of(const job::Job& job, int cores);

/// Returns one sentence that says what limited the run, and what to try. Options are in backticks.
/// It names Report::limited_by, unless start-up or finishing took longer than the work on pixels.
std::string verdict(const Analysis& analysis, const Report& report, const JobSettings& settings);

}  // namespace millrace::profile
