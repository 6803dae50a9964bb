#pragma once

#include <filesystem>
#include <vector>

#include "job/batch.hpp"

namespace millrace::job {

/// Throws ErrorKind::job if writing an output of any item would harm an input or another output.
/// `lists` are the files that list inputs.
void check_collisions(const JobTemplate& job_template, const std::vector<Batch::Item>& items,
                      const std::vector<std::filesystem::path>& lists);

}  // namespace millrace::job
