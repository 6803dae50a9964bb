#pragma once

#include <vector>

#include "job/batch.hpp"

namespace millrace::job {

/// Expands the input paths of a job into items. Throws ErrorKind::job if a pattern matches no file.
std::vector<Batch::Item> find_items(const JobTemplate& job_template, const FileQueries& queries);

}  // namespace millrace::job
