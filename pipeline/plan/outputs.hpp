#pragma once

#include "graph/context.hpp"
#include "plan/describe.hpp"

namespace millrace::plan {

/// Adds the write of the job's next output, and says what its file will hold of `result`. Throws
/// ErrorKind::job if values would be lost.
void add_output(Description& description, const job::Job& job,
                const formats::WriteAbilities& format, graph::Image result,
                bool inputs_declare_nodata);

}  // namespace millrace::plan
