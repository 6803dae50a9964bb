#pragma once

#include <span>

#include "graph/context.hpp"
#include "job/job.hpp"
#include "plan/describe.hpp"

namespace millrace::plan {

/// Adds the job's next output, whose format lists objects. Its store has the labels and then any
/// intensities as its bands. `images` are all those of the job.
void add_table_output(Description& description, const job::Job& job,
                      std::span<const graph::Image> images, graph::Precision precision);

}  // namespace millrace::plan
