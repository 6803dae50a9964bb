#pragma once

#include <optional>
#include <string>

#include "job/job.hpp"
#include "run/input_files.hpp"

namespace millrace::run {

/// Names the corrected rules that decide the job's pixels, in any plane of its inputs. It is empty
/// if the first release gave the same pixels. Resume records and shard parts include it, so that
/// pixels from before a correction are neither skipped as up to date nor merged with new ones.
/// With `shards`, only the levels count that the parts of so many shards hold.
std::string corrections_of(const job::Job& job, InputFiles& inputs, std::optional<int> shards = {});

}  // namespace millrace::run
