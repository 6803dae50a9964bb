#pragma once

#include "graph/parameter.hpp"
#include "job/node.hpp"
#include "job/request.hpp"

// The files that a stage's parameters name.
namespace millrace::job {

graph::File read_named_file(const Node& path, const Request& request);

}  // namespace millrace::job
