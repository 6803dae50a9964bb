#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "job/batch.hpp"
#include "job/request.hpp"
#include "millrace/error.hpp"

namespace millrace::cli {

/// The command-line arguments that describe a job, as they were typed.
struct JobArguments {
  std::optional<std::string> file;
  std::vector<std::string> inputs;
  std::vector<std::string> input_options;
  std::vector<std::string> stages;
  std::optional<std::string> output;
  std::vector<std::string> output_options;
  std::vector<std::string> variables;
  job::Request::Settings resources;
};

/// Moves a job file from the end of `inputs` to `file`. -i takes every word up to the next flag, so
/// in `-i a.tif job.yaml` it has taken the job file too.
void reclaim_job_file(JobArguments& arguments);

/// Returns the words of a command line that parses to the same arguments.
std::vector<std::string> to_command_line(const JobArguments& arguments);

/// Reads the job file, if there is one, and adds the overrides. Throws ErrorKind::job.
job::Request make_request(const JobArguments& arguments);

/// Checks the job and finds its files. Throws ErrorKind::job.
job::Batch batch_of(const JobArguments& arguments);

/// Returns the first item, for a command that handles only one, and tells the user if there are
/// more.
job::Job first_item(const job::Batch& batch);

}  // namespace millrace::cli
