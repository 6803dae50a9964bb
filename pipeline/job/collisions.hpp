#pragma once

#include <vector>

#include "job/batch.hpp"

namespace millrace::job {

/// Throws ErrorKind::job if writing an output of any item would harm an input or another output.
void check_collisions(const JobTemplate& job_template, const std::vector<Batch::Item>& items);

}  // namespace millrace::job
