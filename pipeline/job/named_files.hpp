#pragma once

#include <vector>

#include "job/node.hpp"
#include "job/request.hpp"
#include "stage/parameter.hpp"

// The files that a stage's parameters name.
namespace millrace::job {

stage::File read_named_file(const Node& path, const Request& request);

/// Numbers between spaces, commas or line ends. A # starts a comment.
std::vector<double> read_numbers_file(const Node& path, const Request& request);

}  // namespace millrace::job
