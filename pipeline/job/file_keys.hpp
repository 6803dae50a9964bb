#pragma once

#include <vector>

#include "job/job.hpp"
#include "job/node.hpp"
#include "stage/parameter.hpp"

// The one declaration of the keys of an input and of an output, for checking and for the schema.
namespace millrace::job {

const std::vector<stage::Parameter>& input_keys();
const std::vector<stage::Parameter>& output_keys();

// These check a map against the declarations above, and read all its keys but `path` and `from`.
Input read_input_keys(const Node& keys);
Output read_output_keys(const Node& keys);

}  // namespace millrace::job
