#pragma once

#include <string>

#include "job/job.hpp"
#include "millrace/report.hpp"
#include "profile/analysis.hpp"

namespace millrace::profile {

/// What a job has chosen, so that no advice is to do what it does already.
struct Choices {
  bool fast_math = false;
  bool spare_cores = false;  ///< `threads` leaves some unused.
  bool sync = false;
  bool high_level = false;            ///< An output's `compression_level` is above the fastest.
  bool device_could_deflate = false;  ///< An output suits `encoder: device`, and lacks it.
  bool compressed_tiff = false;
  bool uncompressed_tiff = false;
  bool png = false;
  bool other_format = false;  ///< One thread encodes it.
};

Choices choices_of(const job::Job& job, int cores);

/// One sentence that names what limited the run, and what to try. Words to type are in backticks.
/// The step is Report::limited_by, unless start-up or finishing took longer than the steps.
std::string verdict(const Analysis& analysis, const Report& report, const Choices& choices);

}  // namespace millrace::profile
