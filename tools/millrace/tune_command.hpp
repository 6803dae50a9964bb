#pragma once

#include "job_arguments.hpp"

namespace millrace::cli {

struct TuneOptions {
  double seconds = 30;
  bool quiet = false;
};

/// Prints any failure, and returns the exit status. Call it before any thread starts.
int tune_command(const JobArguments& arguments, const TuneOptions& options, bool as_json);

}  // namespace millrace::cli
