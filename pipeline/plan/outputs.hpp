#pragma once

#include <vector>

#include "plan/describe.hpp"
#include "stage/context.hpp"

namespace millrace::plan {

/// Adds a write for each of the job's outputs, and says what its file will hold. `images` are the
/// job's inputs and results. Throws ErrorKind::job if values would be lost.
void add_outputs(Description& description, const job::Job& job,
                 const std::vector<stage::Image>& images, bool inputs_declare_nodata);

}  // namespace millrace::plan
