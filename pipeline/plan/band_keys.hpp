#pragma once

#include <string>
#include <vector>

#include "core/image_info.hpp"
#include "job/job.hpp"

// The keys of an input or an output that say something of each band. These functions throw
// ErrorKind::job, starting with `place`, for a list that has not one entry for each band.
namespace millrace::plan {

void declare_scaling(const job::Scaling& scaling, const std::string& place, ImageInfo& info);

/// Does nothing if `names` is empty.
void name_bands(const std::vector<std::string>& names, const std::string& place, ImageInfo& info);

}  // namespace millrace::plan
