#pragma once

#include <optional>
#include <string>
#include <vector>

#include "job/request.hpp"

namespace millrace::cli {

/// What a command is told of a job, word for word.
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

/// -i takes every word up to the next flag, so in `-i a.tif job.yaml` it has taken the job file.
void reclaim_job_file(JobArguments& arguments);

/// A command line that gives the same arguments.
std::vector<std::string> words_of(const JobArguments& arguments);

/// Reads the job file, if there is one. Throws ErrorKind::job.
job::Request make_request(const JobArguments& arguments);

}  // namespace millrace::cli
