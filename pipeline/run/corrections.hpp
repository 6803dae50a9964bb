#pragma once

#include <string>

#include "job/job.hpp"
#include "run/input_files.hpp"

namespace millrace::run {

/// Names the corrected rules that decide the job's pixels, in any plane of its inputs. It is empty
/// if the first release gave the same pixels. Resume records and shard parts include it, so that
/// pixels from before a correction are neither skipped as up to date nor merged with new ones.
std::string corrections_of(const job::Job& job, InputFiles& inputs);

}  // namespace millrace::run
