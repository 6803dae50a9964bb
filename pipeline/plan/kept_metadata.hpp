#pragma once

#include "core/image_info.hpp"
#include "job/job.hpp"

namespace millrace::plan {

/// Drops from `stored`, which has the output's type, the metadata that the output's keys make
/// false, and the ICC profile if its `metadata` key does not keep that. `formats::keep_only` drops
/// the rest.
void keep_metadata(const job::Output& output, ImageInfo& stored);

}  // namespace millrace::plan
