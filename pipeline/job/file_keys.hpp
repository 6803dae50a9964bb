#pragma once

#include <vector>

#include "graph/registry.hpp"
#include "job/job.hpp"
#include "job/node.hpp"

namespace millrace::job {

// The keys of an input and of an output. Both checking and `millrace schema` use these
// declarations.
const std::vector<graph::Parameter>& input_keys();
const std::vector<graph::Parameter>& output_keys();

// These check a map against the declared keys, and read all but `path` and `from`.
Input read_input_keys(const Node& keys);
Output read_output_keys(const Node& keys);

}  // namespace millrace::job
