#pragma once

#include <vector>

#include "plan/describe.hpp"
#include "stage/context.hpp"

namespace millrace::plan {

/// Adds a write for each of the job's outputs, and says what its file will hold. `results` has the
/// image of each output. Throws ErrorKind::job if values would be lost.
void add_outputs(Description& description, const job::Job& job,
                 const std::vector<stage::Image>& results, bool inputs_declare_nodata);

}  // namespace millrace::plan
