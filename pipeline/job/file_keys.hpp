#pragma once

#include <vector>

#include "stage/parameter.hpp"

// The one declaration of the keys of an input and of an output, for checking and for the schema.
namespace millrace::job {

const std::vector<stage::Parameter>& input_keys();
const std::vector<stage::Parameter>& output_keys();

}  // namespace millrace::job
