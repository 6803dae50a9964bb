#pragma once

#include <vector>

#include "graph/parameter.hpp"
#include "job/job.hpp"
#include "job/node.hpp"

// The one declaration of the keys of an input and of an output, for checking and for the schema.
namespace millrace::job {

const std::vector<graph::Parameter>& input_keys();
const std::vector<graph::Parameter>& output_keys();

// These check a map against the declarations above, and read all its keys but `path` and `from`.
Input read_input_keys(const Node& keys);
Output read_output_keys(const Node& keys);

}  // namespace millrace::job
