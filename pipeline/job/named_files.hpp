#pragma once

#include "job/node.hpp"
#include "job/request.hpp"
#include "stage/parameter.hpp"

// The files that a stage's parameters name.
namespace millrace::job {

stage::File read_named_file(const Node& path, const Request& request);

}  // namespace millrace::job
