#pragma once

#include <filesystem>
#include <vector>

#include "job/node.hpp"
#include "stage/parameter.hpp"

// The files that a stage's parameters name. A path in a job file is relative to `job_folder`.
namespace millrace::job {

stage::File read_named_file(const Node& path, const std::filesystem::path& job_folder);

/// Numbers between spaces, commas or line ends. A # starts a comment.
std::vector<double> read_numbers_file(const Node& path, const std::filesystem::path& job_folder);

}  // namespace millrace::job
