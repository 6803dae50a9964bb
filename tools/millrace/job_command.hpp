#pragma once

#include <functional>
#include <optional>
#include <stop_token>

#include "job/batch.hpp"
#include "job_arguments.hpp"
#include "millrace/error.hpp"

namespace millrace::cli {

struct Ending {
  int status = 0;  ///< To exit with.
  std::optional<Error> error;
};

/// What every command that runs a job does: checks the job, calls `work` with it and a token that
/// a signal stops, and prints whatever either of them throws. Call it before any thread starts.
Ending with_job(const JobArguments& arguments,
                const std::function<void(job::Batch, const std::stop_token&)>& work);

/// For a command that looks at one item. It says so if the batch has more.
job::Job first_item(const job::Batch& batch);

}  // namespace millrace::cli
